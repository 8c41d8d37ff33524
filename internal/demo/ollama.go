package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/nlq"
)

// unfitModels are parts of the names of models that cannot chat, or that Ollama
// runs on another computer. A $ would be read as a variable in sluice.yaml.
var unfitModels = []string{"embed", "minilm", "bge-", "cloud", "$"}

// findOllama returns a model of the local Ollama. It returns none where the
// environment names an endpoint, or where Ollama has no model or does not answer.
func findOllama(ctx context.Context) nlq.Config {
	if os.Getenv("OPENAI_API_KEY")+os.Getenv("OPENAI_BASE_URL") != "" {
		return nlq.Config{}
	}
	base := ollamaURL(os.Getenv("OLLAMA_HOST"))
	names := slices.DeleteFunc(listModels(ctx, base), func(name string) bool {
		return slices.ContainsFunc(unfitModels, func(part string) bool { return strings.Contains(name, part) })
	})
	if len(names) == 0 {
		return nlq.Config{}
	}
	// Models trained on code write the best SQL.
	best := max(slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "code") }), 0)
	return nlq.Config{Name: cmp.Or(os.Getenv("SLUICE_MODEL"), names[best]), BaseURL: base}
}

// ollamaURL reads OLLAMA_HOST, in which scheme, host and port are each optional.
func ollamaURL(setting string) string {
	if !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}
	u, err := url.Parse(setting)
	if err != nil {
		return ""
	}
	host := u.Hostname()
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if u.Scheme == "http" {
		u.Host = net.JoinHostPort(host, cmp.Or(u.Port(), "11434"))
	}
	return u.JoinPath("v1").String()
}

func listModels(ctx context.Context, base string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/models", nil)
	if err != nil {
		return nil
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var list struct{ Data []struct{ ID string } }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&list) != nil {
		return nil
	}
	for _, model := range list.Data {
		names = append(names, model.ID)
	}
	return names
}
