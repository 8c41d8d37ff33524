package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

const (
	// postPause keeps within Slack's rate of one message a second.
	postPause = time.Second
	postTime  = 5 * time.Second
	// maxAlerts bounds a message. Further events are only counted.
	maxAlerts = 10
	alertText = 300
)

// Webhook posts denied attempts on withheld data, and questions that could not
// be answered, as Slack's incoming webhooks take them. No client waits for it.
type Webhook struct {
	url  string
	wake chan struct{}
	stop context.CancelFunc
	done chan struct{}

	mu     sync.Mutex
	alerts []string
	more   int
}

// NewWebhook starts one. It must be closed.
func NewWebhook(url string) *Webhook {
	ctx, stop := context.WithCancel(context.Background())
	w := &Webhook{url: url, wake: make(chan struct{}, 1), stop: stop, done: make(chan struct{})}
	go w.run(ctx)
	return w
}

// Observe queues an event if it is one that people should hear of.
func (w *Webhook) Observe(e *proxy.Event) {
	r, refused := errors.AsType[*policy.Refusal](e.Err)
	if !refused || !r.Sensitive && r.Cause != policy.NoAnswer {
		return
	}
	alert := fmt.Sprintf("%s (role %s) was denied access in %s: %s", e.User, e.Role, e.Database, plain(r.Message))
	if !r.Sensitive {
		alert = fmt.Sprintf("%s (role %s) got no answer in %s: %s", e.User, e.Role, e.Database, plain(r.Message))
	}
	if e.Question != "" {
		alert += "\nQuestion: " + plain(e.Question)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.alerts) < maxAlerts && !slices.Contains(w.alerts, alert) {
		w.alerts = append(w.alerts, alert)
	} else {
		w.more++
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// slackText keeps a user's text from becoming a mention or a link.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func plain(text string) string {
	return slackText.Replace(render.Clip(text[:min(len(text), 8*alertText)], alertText))
}

func (w *Webhook) run(ctx context.Context) {
	defer close(w.done)
	for pause := time.Duration(0); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-w.wake:
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
		pause = postPause
		w.flush()
	}
}

func (w *Webhook) flush() {
	w.mu.Lock()
	alerts, more := w.alerts, w.more
	w.alerts, w.more = nil, 0
	w.mu.Unlock()
	if len(alerts) == 0 {
		return
	}
	text := "sluice: " + strings.Join(alerts, "\n")
	if more > 0 {
		text += fmt.Sprintf("\n…and %d more", more)
	}
	if err := w.post(text); err != nil {
		if located, ok := errors.AsType[*url.Error](err); ok {
			err = located.Err // the URL is a secret
		}
		slog.Warn("audit.webhook did not take a message", "events", len(alerts)+more, "error", err)
	}
}

func (w *Webhook) post(text string) error {
	body, err := json.Marshal(struct {
		Text     string `json:"text"`
		Markdown bool   `json:"mrkdwn"`
		Unfurl   bool   `json:"unfurl_links"`
	}{Text: text})
	if err != nil {
		return err
	}
	client := http.Client{
		Timeout:       postTime,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	reply, err := client.Post(w.url, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusMultipleChoices {
		return errors.New(reply.Status)
	}
	return nil
}

// Close posts what is queued.
func (w *Webhook) Close() {
	w.stop()
	<-w.done
	w.flush()
}
