package audit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/proxy"
)

func statement(text string) *proxy.Event {
	now := proxy.Phase{Start: time.Now()}
	return &proxy.Event{Login: proxy.Login{User: "ana"}, Text: text, Total: now, Run: now}
}

type fataler interface{ Fatal(...any) }

func write(t fataler, settings Settings, texts ...string) {
	log, err := Open(settings)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		log.Observe(statement(text))
	}
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
}

func numbered(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprint("SELECT ", i))
	}
	return texts
}

func tempLog(t testing.TB) string { return filepath.Join(t.TempDir(), "audit.jsonl") }

func TestAnyTextComesBack(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		settings := Settings{Path: tempLog(t), MaxSize: rapid.Int64Range(1000, 5000).Draw(r, "size")}
		texts := rapid.SliceOfN(rapid.String(), 1, 8).Draw(r, "texts")
		write(r, settings, append(texts, "\xff\n\"}")...)
		var read []string
		Tail(t.Context(), settings.Path, 99, false, func(l Line) error { read = append(read, l.SQL); return nil })
		if chain, err := Verify(settings.Path, ""); err != nil || int(chain.Last) != len(read) ||
			!slices.Equal(read, append(texts, "\uFFFD\n\"}")) {
			r.Fatalf("read %q, %+v, %v", read, chain, err)
		}
	})
}

func TestAnyEditIsFound(t *testing.T) {
	path := tempLog(t)
	write(t, Settings{Path: path}, numbered(6)...)
	whole, _ := os.ReadFile(path)
	rapid.Check(t, func(r *rapid.T) {
		lines := slices.Collect(bytes.Lines(bytes.Clone(whole)))
		i := rapid.IntRange(0, len(lines)-1).Draw(r, "line")
		switch rapid.SampledFrom([]string{"flip", "remove", "repeat", "swap", "cut"}).Draw(r, "edit") {
		case "flip":
			lines[i][rapid.IntRange(0, len(lines[i])-1).Draw(r, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(r, "bit")
		case "remove":
			lines = slices.Delete(lines, i, i+1)
		case "repeat":
			lines = slices.Insert(lines, i, lines[i])
		case "swap":
			next := (i + 1) % len(lines)
			lines[i], lines[next] = lines[next], lines[i]
		case "cut":
			lines = lines[:i]
		}
		os.WriteFile(path, bytes.Join(lines, nil), 0o600)
		if chain, err := Verify(path, ""); err == nil {
			r.Fatalf("it passes as %+v", chain)
		}
	})
}

func TestAPinnedHashFindsARewrittenLog(t *testing.T) {
	path, forged := tempLog(t), tempLog(t)
	write(t, Settings{Path: path}, "SELECT 1")
	pinned, _ := Verify(path, "")
	write(t, Settings{Path: path}, "SELECT 2")
	write(t, Settings{Path: forged}, "SELECT 0", "SELECT 2")
	_, grown := Verify(path, pinned.Hash)
	if _, rewritten := Verify(forged, pinned.Hash); grown != nil || rewritten == nil {
		t.Errorf("the log gives %v, and a forgery %v", grown, rewritten)
	}
}

func TestWritersShareOneChainThroughRotation(t *testing.T) {
	settings := Settings{Path: tempLog(t), MaxSize: 32 << 10}
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() { write(t, settings, numbered(500)...) })
	}
	writers.Wait()
	if chain, err := Verify(settings.Path, ""); err != nil || chain.First != 1 || chain.Last != 2000 {
		t.Fatalf("%+v, %v", chain, err)
	}
	settings.Keep = 3
	write(t, settings, numbered(500)...)
	old, _ := rotated(settings.Path)
	if chain, err := Verify(settings.Path, ""); err != nil || len(old) != 3 || chain.First == 1 || chain.Last != 2500 {
		t.Fatalf("%d files are kept: %+v, %v", len(old), chain, err)
	}
	os.Remove(old[1])
	if _, err := Verify(settings.Path, ""); err == nil {
		t.Error("a removed file is not missed")
	}
}

func TestFollowingSeesEachLineOnce(t *testing.T) {
	settings := Settings{Path: tempLog(t), MaxSize: 2000}
	write(t, settings, "first", "second")
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var seen []string
	err := Tail(ctx, settings.Path, 1, true, func(l Line) error {
		if seen = append(seen, l.SQL); len(seen) == 1 {
			write(t, settings, numbered(40)...)
		} else if l.SQL == "SELECT 39" {
			stop()
		}
		return nil
	})
	if err != nil || !slices.Equal(seen, append([]string{"second"}, numbered(40)...)) {
		t.Errorf("%q, %v", seen, err)
	}
}

func TestAnotherFileIsLeftAlone(t *testing.T) {
	for _, text := range []string{"users: {}\n", "no line break"} {
		path := tempLog(t)
		os.WriteFile(path, []byte(text), 0o644)
		_, err := Open(Settings{Path: path})
		if now, _ := os.ReadFile(path); err == nil || string(now) != text {
			t.Errorf("%q became %q: %v", text, now, err)
		}
	}
}

func TestClaimedUser(t *testing.T) {
	for comment, want := range map[string]string{
		" Metabase:: userID: 7 queryType: MBQL":         "7",
		" Username: ana@example.com, query_id: 3":       "ana@example.com",
		` Looker Query Context '{"user_id":12,"a":1}'`:  "12",
		"controller='users',user='ben',route='%2Fhome'": "ben",
		" active users: all of them":                    "",
	} {
		if got := claimedUser([]string{"other", comment}); got != want {
			t.Errorf("%s claims %q", comment, got)
		}
	}
}

// FuzzOpen takes a file's bytes. Whatever Open accepts, it must be able to continue.
func FuzzOpen(f *testing.F) {
	seed := tempLog(f)
	write(f, Settings{Path: seed}, numbered(2)...)
	text, _ := os.ReadFile(seed)
	f.Add(text)
	f.Add(text[:len(text)-9])
	f.Add(append(bytes.Clone(text), strings.Repeat("\x00", 20)...))
	f.Fuzz(func(t *testing.T, text []byte) {
		path := tempLog(t)
		os.WriteFile(path, text, 0o600)
		_, before := Verify(path, "")
		Summarise(path, time.Time{})
		log, err := Open(Settings{Path: path})
		if err != nil {
			return
		}
		log.Observe(statement("SELECT 1"))
		log.Close()
		if _, after := Verify(path, ""); before == nil && after != nil {
			t.Error(after)
		}
	})
}
