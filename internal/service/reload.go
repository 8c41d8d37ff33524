package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/config"
)

// secretsTime is the pause between looks at the files that hold secrets.
const secretsTime = time.Second

// followSecrets reloads if a secret has rotated, and returns when to look again.
// A failure is retried, as the database may get its new password after the file.
func (s *service) followSecrets(ctx context.Context) time.Duration {
	if s.file.Load().Rotated() && s.reload(ctx, "") != nil {
		return 10 * secretsTime
	}
	return secretsTime
}

// reload puts the configuration file in force again, whole or not at all.
func (s *service) reload(ctx context.Context, user string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	err := s.change(ctx)
	s.stale.Store(err != nil)
	if err != nil {
		err = fmt.Errorf("reload failed, so the old configuration stays in force: %w", err)
		s.say("%v", err)
		s.recorder.Operation(user, "refused a new configuration")
		return err
	}
	s.recorder.Operation(user, "reloaded the configuration")
	return nil
}

// change does all that can fail before anything that clients can notice.
func (s *service) change(ctx context.Context) (err error) {
	if ctx.Err() != nil {
		return errors.New("sluice is shutting down")
	}
	old := s.file.Load()
	file := old
	if old.Path != "" {
		if file, err = config.Load(old.Path); err != nil {
			return err
		}
	}
	ports, err := s.bind(file, s.ports)
	if err != nil {
		return err
	}
	if err := s.recorder.Configure(file.Audit, func() error { return s.gate.Reload(ctx, file.Config) }); err != nil {
		closePorts(ports, s.ports)
		return err
	}
	s.file.Store(file)
	s.open(file, ports)
	s.peers.join(file.Store, s.gate)
	if disclosure := file.Model.WithEnvironment().Disclosure(); disclosure != old.Model.WithEnvironment().Disclosure() {
		s.say("%s", disclosure)
	}
	return nil
}
