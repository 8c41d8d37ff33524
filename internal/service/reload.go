package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/config"
)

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
