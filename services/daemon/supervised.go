package daemon

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/reins/reins/services/home"
)

// SupervisedVariable says that something else starts and stops the services, such as systemd or Kubernetes.
const SupervisedVariable = "REINS_SUPERVISED"

func underSupervisor() bool { return os.Getenv(SupervisedVariable) != "" || Apart() }

// supervisedFile tells a CLI that does not share the services' environment.
func supervisedFile(dir home.Dir) string { return filepath.Join(dir.Run(), "supervised") }

// Supervised reports whether the CLI must neither start nor stop the services of a home.
func Supervised(dir home.Dir) bool {
	_, err := os.Stat(supervisedFile(dir))
	return err == nil || underSupervisor()
}

func refuseSupervised(dir home.Dir) error {
	switch {
	case underSupervisor():
		return fmt.Errorf("the services in %s are started and stopped by their supervisor, such as systemd, Docker or Kubernetes", dir)
	case Supervised(dir):
		return fmt.Errorf("the services in %s are started and stopped by their supervisor, such as systemd: if they no longer are, delete %s", dir, supervisedFile(dir))
	}
	return nil
}

func (i *Instance) noteSupervisor() error {
	// A paired node can share its home with services that `reins up` starts.
	if !underSupervisor() || i.service == Node {
		return nil
	}
	return os.WriteFile(supervisedFile(i.Home), nil, 0o600)
}

func (s Service) linkedFile(dir home.Dir) string {
	return filepath.Join(dir.Run(), string(s)+".linked")
}

// SetLinked notes whether a host has a link to its gateway.
func (i *Instance) SetLinked(linked bool) {
	if path := i.service.linkedFile(i.Home); linked {
		_ = os.WriteFile(path, nil, 0o600)
	} else {
		_ = os.Remove(path)
	}
}

// Linked reports whether a host runs and has a link to its gateway.
func (s Service) Linked(dir home.Dir) bool {
	_, err := os.Stat(s.linkedFile(dir))
	return err == nil && s.Ready(dir)
}
