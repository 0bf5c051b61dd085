// Package home lays out the state folder. It knows where files are, not what they hold.
package home

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
)

// Variable overrides the default folder, ~/.reins.
const Variable = "REINS_HOME"

// DatabaseVariable has the URL of a PostgreSQL database, to use in place of the folder's SQLite files.
const DatabaseVariable = "REINS_DATABASE_URL"

// ReplicaVariable has the IP address at which a service's other replicas reach this one.
const ReplicaVariable = "REINS_REPLICA_ADDRESS"

// ReplicaAddress returns what ReplicaVariable has, which is "" for a service that is no replica.
func ReplicaAddress() (string, error) {
	address := os.Getenv(ReplicaVariable)
	if ip := net.ParseIP(address); address != "" && (ip == nil || ip.IsUnspecified()) {
		return address, fmt.Errorf("$%s must be an IP address of this machine, not %q", ReplicaVariable, address)
	}
	return address, nil
}

// Dir is the absolute path of a state folder.
type Dir string

// Find returns the state folder of this process, which need not exist yet.
func Find() (Dir, error) {
	if path := os.Getenv(Variable); path != "" {
		path, err := filepath.Abs(path)
		return Dir(path), err
	}
	return standard()
}

func standard() (Dir, error) {
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w: set %s", err, Variable)
	}
	return Dir(filepath.Join(user, ".reins")), nil
}

// IsStandard reports whether d is ~/.reins.
func (d Dir) IsStandard() bool {
	dir, err := standard()
	return err == nil && dir == d
}

// Create makes the folder and its parts, for its owner only. It refuses one of a newer format.
func (d Dir) Create() error {
	if err := d.claimFormat(); err != nil {
		return err
	}
	for _, path := range []string{d.Approver(), d.Run(), d.Logs(), d.Data()} {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return err
		}
	}
	return os.Chmod(string(d), 0o700)
}

// Identity holds the CA and the local certificates.
func (d Dir) Identity() string { return filepath.Join(string(d), "identity") }

// HasGateway reports whether a gateway has ever started here.
func (d Dir) HasGateway() bool {
	_, err := os.Stat(filepath.Join(d.Identity(), "ca.pem"))
	return err == nil
}

// Approver holds the approver's own keys, which nothing else needs but the local decider's certificate and ticket.pub.
func (d Dir) Approver() string { return filepath.Join(d.Identity(), "approver") }

// Paired holds a node's membership.
func (d Dir) Paired() string { return filepath.Join(string(d), "paired") }

// Contexts holds a folder for each remote gateway that was logged in to.
func (d Dir) Contexts() string { return filepath.Join(string(d), "contexts") }

// Workspace is where agents work unless the settings name another.
func (d Dir) Workspace() string { return filepath.Join(string(d), "workspace") }

// Run holds the services' locks and addresses.
func (d Dir) Run() string { return filepath.Join(string(d), "run") }

// Logs holds the services' logs.
func (d Dir) Logs() string { return filepath.Join(string(d), "logs") }

// Data holds databases and output.
func (d Dir) Data() string { return filepath.Join(string(d), "data") }

// Database is the SQLite file of "gateway" or "approver".
func (d Dir) Database(service string) string { return filepath.Join(d.Data(), service+".db") }

// PostgresMarker is there once a service has used PostgreSQL from this folder.
func (d Dir) PostgresMarker(service string) string {
	return filepath.Join(d.Data(), service+".postgres")
}

// SQLiteMarker is there while a service's state belongs in its SQLite file.
func (d Dir) SQLiteMarker(service string) string { return filepath.Join(d.Data(), service+".used") }

// HasDatabase reports whether a service has either, or has had one that is lost.
func (d Dir) HasDatabase(service string) bool {
	return slices.ContainsFunc([]string{d.Database(service), d.SQLiteMarker(service), d.PostgresMarker(service)}, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// WriteFile replaces path, for its owner only. Readers see the old content or
// the new, also after a crash.
func WriteFile(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
