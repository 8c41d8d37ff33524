package operate

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/proxy"
)

const (
	listedSessions = 50
	shapeWidth     = 100
)

// Write writes the status for a terminal.
func (s Status) Write(w io.Writer) error {
	fmt.Fprintf(w, "sluice %s, process %d, up %s\n", s.Version, s.PID, time.Since(s.Started).Round(time.Second))
	for _, user := range s.Controls.BlockedUsers {
		fmt.Fprintf(w, "User %s is blocked.\n", render.Line(user))
	}
	for _, shape := range s.Controls.BlockedShapes {
		fmt.Fprintf(w, "Shape %s is blocked.\n", shape)
	}
	if s.Controls.QuestionsPaused {
		fmt.Fprintln(w, "Questions are paused.")
	}
	title := fmt.Sprintf("Connections (%d)", len(s.Sessions))
	if len(s.Sessions) > listedSessions {
		title = fmt.Sprintf("Connections (%d of %d; --json has all)", listedSessions, len(s.Sessions))
	}
	return errors.Join(
		section(w, title, "session user database interface client state running shape statement",
			s.Sessions[:min(len(s.Sessions), listedSessions)], sessionRow),
		section(w, "Pools", "database server login used idle waiting max shared state", s.Pools, poolRow),
		section(w, "Slowest statements", "shape database calls longest mean statement", s.Slowest, slowRow),
		section(w, "Most refused statements", "shape database refused rule statement", s.MostRefused, refusedRow))
}

func section[T any](w io.Writer, title, header string, items []T, row func(T) []*string) error {
	if len(items) == 0 {
		_, err := fmt.Fprintf(w, "\n%s: none\n", title)
		return err
	}
	rows := make([][]*string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	fmt.Fprintf(w, "\n%s\n", title)
	return render.Table(w, strings.Fields(header), rows)
}

func sessionRow(s Session) []*string {
	running := ""
	if s.Running > 0 {
		running = brief(s.Running)
	}
	return render.Row(fmt.Sprint(s.ID), s.User, s.Database, s.Interface, s.Client, s.State, running, s.ShapeID,
		render.Clip(s.Shape, shapeWidth))
}

func poolRow(p proxy.PoolStatus) []*string {
	state := "up"
	if !p.Healthy {
		state = render.Clip("not used: "+p.Problem, 2*shapeWidth)
	}
	return render.Row(p.Database, p.Address, p.Login, fmt.Sprint(p.Used), fmt.Sprint(p.Idle), fmt.Sprint(p.Waiting),
		fmt.Sprint(p.Max), fmt.Sprint(p.Shared), state)
}

func slowRow(s traffic.Shape) []*string {
	mean := s.Total / time.Duration(max(1, s.Calls))
	return render.Row(s.ID, s.Database, fmt.Sprint(s.Calls), brief(s.Longest), brief(mean),
		render.Clip(s.Text, shapeWidth))
}

func refusedRow(s traffic.Shape) []*string {
	return render.Row(s.ID, s.Database, fmt.Sprint(s.Refused), s.Rule, render.Clip(s.Text, shapeWidth))
}

func brief(d time.Duration) string {
	if d > time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(10 * time.Microsecond).String()
}
