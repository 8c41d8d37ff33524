// Package operate is what an operator can see of a running gate and do to it.
//
// A Desk reports Status and carries out Orders. Listen offers it on a private
// socket, where Find reaches it from another process of the same account.
package operate

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/proxy"
)

// listedShapes bounds each list of shapes in a Status.
const listedShapes = 10

// Desk is safe for concurrent use.
type Desk struct {
	Gate    *proxy.Gate
	Traffic *traffic.Monitor
	Version string
	Started time.Time
	// Record notes an act in the audit log.
	Record func(user, what string)
	// Reload reads the configuration again, and records the outcome itself.
	Reload func(user string) error

	ordering sync.Mutex
}

// Status is one instance at one moment.
type Status struct {
	PID         int                `json:"pid"`
	Version     string             `json:"version"`
	Started     time.Time          `json:"started"`
	Controls    proxy.Controls     `json:"controls"`
	Sessions    []Session          `json:"sessions"`
	Pools       []proxy.PoolStatus `json:"pools"`
	Slowest     []traffic.Shape    `json:"slowest"`
	MostRefused []traffic.Shape    `json:"most_refused"`
}

// Session is one client's connection.
type Session struct {
	ID        uint32    `json:"id"`
	User      string    `json:"user"`
	Database  string    `json:"database"`
	Interface string    `json:"interface"`
	Client    string    `json:"client"`
	Opened    time.Time `json:"opened"`
	// State is "active", "idle" or "in transaction".
	State string `json:"state"`
	// Running is how long the statement has run.
	Running time.Duration `json:"running_ns"`
	Shape   string        `json:"shape,omitempty"`
	ShapeID string        `json:"shape_id,omitempty"`
}

// Status lists sessions with the longest running statement first.
func (d *Desk) Status() Status {
	status := Status{
		PID: os.Getpid(), Version: d.Version, Started: d.Started, Controls: d.Gate.Controls(), Sessions: []Session{},
		Pools: d.Gate.Pools(), Slowest: d.Traffic.Slowest(listedShapes), MostRefused: d.Traffic.MostRefused(listedShapes),
	}
	for _, s := range d.Gate.Sessions() {
		session := Session{
			ID: s.ID, User: s.User, Database: s.Database, Interface: s.Interface, Client: s.Address, Opened: s.Opened,
			State: "idle", Shape: traffic.Clip(s.Shape), ShapeID: proxy.ShapeID(s.Shape),
		}
		if !s.Since.IsZero() {
			session.State, session.Running = "active", time.Since(s.Since)
		} else if s.Holding {
			session.State = "in transaction"
		}
		status.Sessions = append(status.Sessions, session)
	}
	slices.SortFunc(status.Sessions, func(a, b Session) int {
		return cmp.Or(cmp.Compare(b.Running, a.Running), cmp.Compare(b.State, a.State), a.Opened.Compare(b.Opened))
	})
	return status
}

// readyTime bounds Ready, so that a database that hangs counts as down.
const readyTime = 5 * time.Second

// Ready says why statements could not run now.
func (d *Desk) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readyTime, errors.New("no answer in time"))
	defer cancel()
	return d.Gate.Ready(ctx)
}

// Act is a kind of Order.
type Act string

// The acts. Cancel and Terminate take a session's id, and the blocks a user's name or a shape's id.
const (
	Cancel       Act = "cancel"
	Terminate    Act = "terminate"
	BlockUser    Act = "block user"
	UnblockUser  Act = "unblock user"
	BlockShape   Act = "block shape"
	UnblockShape Act = "unblock shape"
	Pause        Act = "pause"
	Resume       Act = "resume"
	Reload       Act = "reload"
	// Check changes nothing. It fails unless the gate is ready.
	Check Act = "check"
)

// Order is an operator's command.
type Order struct {
	Act    Act    `json:"act"`
	Target string `json:"target,omitempty"`
}

// Carry carries out an order and says what it did. User is empty for an operator at the machine.
func (d *Desk) Carry(user string, order Order) (said string, err error) {
	switch order.Act {
	case Check:
		return "ready", d.Ready(context.Background())
	case Reload:
		if err := d.Reload(user); err != nil {
			return "", err
		}
		return "reloaded the configuration", nil
	case Cancel, Terminate:
		said, err = d.signal(order)
	default:
		said, err = d.control(order)
	}
	if err == nil {
		d.Record(user, said)
	}
	return said, err
}

func (d *Desk) signal(order Order) (string, error) {
	id, err := strconv.ParseUint(order.Target, 10, 32)
	if err != nil || !d.Gate.Deliver(proxy.Signal{ID: uint32(id), Terminate: order.Act == Terminate, Operator: true}) {
		return "", fmt.Errorf(`there is no session %q; "sluice status" lists them`, order.Target)
	}
	if order.Act == Terminate {
		return fmt.Sprintf("ended session %d", id), nil
	}
	return fmt.Sprintf("cancelled the statement of session %d", id), nil
}

func (d *Desk) control(order Order) (said string, err error) {
	d.ordering.Lock()
	defer d.ordering.Unlock()
	controls := d.Gate.Controls()
	switch order.Act {
	case BlockUser, UnblockUser:
		if _, known := d.Gate.Config().Users[order.Target]; !known && !slices.Contains(controls.BlockedUsers, order.Target) {
			return "", fmt.Errorf("there is no user %q in the configuration", order.Target)
		}
		controls.BlockedUsers, said, err = mark(controls.BlockedUsers, "user", order.Target, order.Act == BlockUser)
	case BlockShape, UnblockShape:
		id := strings.ToLower(order.Target)
		if _, err := hex.DecodeString(id); err != nil || len(id) != len(proxy.ShapeID("?")) {
			return "", fmt.Errorf(`%q is not the id of a shape; "sluice status" lists them`, order.Target)
		}
		controls.BlockedShapes, said, err = mark(controls.BlockedShapes, "shape", id, order.Act == BlockShape)
	case Pause:
		controls.QuestionsPaused, said = true, "paused questions"
	case Resume:
		controls.QuestionsPaused, said = false, "resumed questions"
	default:
		err = fmt.Errorf("%q is not an order", order.Act)
	}
	if err == nil {
		d.Gate.SetControls(controls)
	}
	return said, err
}

// mark returns a copy of blocked with or without a name.
func mark(blocked []string, kind, name string, block bool) (_ []string, said string, _ error) {
	others := slices.DeleteFunc(slices.Clone(blocked), func(other string) bool { return other == name })
	switch {
	case block:
		return append(others, name), fmt.Sprintf("blocked %s %s", kind, name), nil
	case len(others) == len(blocked):
		return nil, "", fmt.Errorf("%s %s is not blocked", kind, name)
	}
	return others, fmt.Sprintf("unblocked %s %s", kind, name), nil
}
