package retrieve

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// Embedder turns texts into vectors, one for each, that lie close where the texts mean the same.
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

const (
	// embedBatch and embedBytes keep a request within what small servers and models take.
	embedBatch = 32
	embedBytes = 1000
	// meaningWeight is what the closest table gains, as a part of the best score by words.
	meaningWeight = 0.6
)

// Embedded returns an index that also matches by meaning. It sends the embedder each table's names and its
// description, and never a value; each search then sends the question. The receiver stays usable meanwhile.
func (x *Index) Embedded(ctx context.Context, embedder Embedder) (*Index, error) {
	embedded := *x
	embedded.embedder, embedded.vectors = embedder, nil
	for tables := range slices.Chunk(x.tables, embedBatch) {
		texts := make([]string, len(tables))
		for i, table := range tables {
			texts[i] = describe(table.Table)
		}
		vectors, err := embedded.embed(ctx, texts)
		if err != nil {
			return nil, err
		}
		embedded.vectors = append(embedded.vectors, vectors...)
	}
	return &embedded, nil
}

func describe(table *schema.Table) string {
	columns := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		columns[i] = strings.Join(split(column.Name), " ")
	}
	name := strings.TrimSpace(strings.Join(split(table.Name.Name), " ") + " " + table.Comment)
	return name + ": " + strings.Join(columns, ", ")
}

// embed returns vectors of unit length, and of the same size as those that the index has.
func (x *Index) embed(ctx context.Context, texts []string) ([][]float32, error) {
	for i, text := range texts {
		texts[i] = strings.ToValidUTF8(text[:min(len(text), embedBytes)], "")
	}
	vectors, err := x.embedder.Embed(ctx, texts)
	if err != nil {
		return nil, fmt.Errorf("embedding: %w", err)
	}
	if len(vectors) != len(texts) {
		return nil, fmt.Errorf("embedding: got %d vectors for %d texts", len(vectors), len(texts))
	}
	want := len(vectors[0])
	if len(x.vectors) > 0 {
		want = len(x.vectors[0])
	}
	units := make([][]float32, len(vectors))
	for i, vector := range vectors {
		if len(vector) != want {
			return nil, fmt.Errorf("embedding: got a vector of %d numbers after one of %d", len(vector), want)
		}
		length := math.Sqrt(float64(dot(vector, vector)))
		if length == 0 || math.IsNaN(length) || math.IsInf(length, 0) {
			return nil, fmt.Errorf("embedding: got a vector of length %v", length)
		}
		units[i] = make([]float32, want)
		for j, v := range vector {
			units[i][j] = v / float32(length)
		}
	}
	return units, nil
}

// addMeaning treats closeness to the question as one more word, which the closest table matches in full and a
// table of average closeness not at all. That holds for any model, whatever the range of its similarities.
func (x *Index) addMeaning(ctx context.Context, question string, scores []float32) error {
	if len(x.vectors) == 0 || strings.TrimSpace(question) == "" {
		return nil
	}
	vectors, err := x.embed(ctx, []string{question})
	if err != nil {
		return err
	}
	near := make([]float32, len(scores))
	var mean float32
	for i, vector := range x.vectors {
		near[i] = dot(vector, vectors[0])
		mean += near[i] / float32(len(near))
	}
	span := slices.Max(near) - mean
	if span <= 0 {
		return nil
	}
	for i, closeness := range near {
		above := max(closeness-mean, 0) / span
		near[i] = above * above
	}
	own := make([]float32, len(scores))
	x.graph.spread(near, own)
	weight := meaningWeight * max(slices.Max(scores), 1)
	for i := range scores {
		scores[i] += weight * (ownWeight*own[i] + (1-ownWeight)*near[i])
	}
	return nil
}

// dot keeps four sums, so that the additions need not wait for each other.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0 += a[0] * b[0]
		s1 += a[1] * b[1]
		s2 += a[2] * b[2]
		s3 += a[3] * b[3]
	}
	for i := range a {
		s0 += a[i] * b[i]
	}
	return s0 + s1 + s2 + s3
}
