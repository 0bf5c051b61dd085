//go:build unix

package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/backup"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
	"github.com/reins/reins/services/store/testdb"
)

var recordRelease = flag.String("record-release", "", "store this build's state in testdata/releases under this name")

// A release's folder has one for each database. That holds backups of a gateway's and a node's home, the host's
// output files and the history. For PostgreSQL, a dump takes the place of the backup's databases.
const (
	releases      = "testdata/releases"
	writtenFolder = "/srv/project"
)

func TestStateOfEachRelease(t *testing.T) {
	t.Parallel()
	if *recordRelease != "" {
		for _, database := range []string{"sqlite", "postgres"} {
			t.Run("record/"+database, func(t *testing.T) { record(t, filepath.Join(releases, *recordRelease, database)) })
		}
	}
	folders, _ := filepath.Glob(releases + "/*/*/history.json")
	if len(folders) < 2 {
		t.Fatalf("%s has only %q", releases, folders)
	}
	for _, path := range folders {
		t.Run(strings.TrimPrefix(filepath.Dir(path), releases+"/"), func(t *testing.T) { reopen(t, filepath.Dir(path)) })
	}
}

// worldFor returns one with the database that a folder is named for. The server is nil for SQLite.
func worldFor(t *testing.T, folder string) (w *harness.World, server *testdb.Server, url string) {
	if filepath.Base(folder) == "postgres" {
		server, url = testdb.Start(t)
	}
	w = harness.New(t)
	if w.UseSQLite(); server != nil {
		w.Env = append(w.Env, home.DatabaseVariable+"="+url)
	}
	return w, server, url
}

func reopen(t *testing.T, folder string) {
	w, server, url := worldFor(t, folder)
	folder, err := filepath.Abs(folder)
	w.Must(err)
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(folder, name))
		w.Must(err)
		return data
	}
	var h history
	w.Must(json.Unmarshal(read("history.json"), &h))
	if server != nil {
		conn, err := pgx.Connect(t.Context(), url)
		w.Must(err)
		_, err = conn.Exec(t.Context(), string(read("postgres.sql")))
		w.Must(errors.Join(err, conn.Close(t.Context())))
	}
	w.CLI("restore", filepath.Join(folder, "gateway"))
	w.Must(os.CopyFS(outputOf(w), os.DirFS(filepath.Join(folder, "output"))))
	node := w.NewNode()
	_, err = node.Reins("restore", filepath.Join(folder, "node"))
	w.Must(err)

	h.relive(w, node)
	middle := w.Process("log", h.Large, args{"offset": largeOutputLines/2 - 1, "limit": 1}).OK()
	middle.Check(strings.TrimSpace(middle.Output) == fmt.Sprint(largeOutputLines/2), "the line from the middle of the output file")
	if written, err := sandbox.Written(home.Dir(w.Home)); !slices.Equal(written, []string{writtenFolder}) {
		t.Errorf("sandboxes could write %q: %v", written, err)
	}
}

func outputOf(w *harness.World) string {
	return filepath.Join(home.Dir(w.Home).Data(), "host", "output")
}

func record(t *testing.T, folder string) {
	w, server, url := worldFor(t, folder)
	folder, err := filepath.Abs(folder)
	w.Must(errors.Join(err, os.MkdirAll(filepath.Dir(folder), 0o755), os.Mkdir(folder, 0o755)))
	dir := home.Dir(w.Home)
	w.Env = append(w.Env, "PATH=/usr/bin:/bin")
	for _, authority := range []string{dir.Identity(), dir.Approver()} {
		writeCA(w, authority, time.Unix(0, 0), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	}
	w.Must(sandbox.SaveWritten(dir, []string{writtenFolder}))
	h, node := live(w)

	saved := home.Dir(filepath.Join(folder, "gateway"))
	w.CLI("backup", string(saved))
	_, err = node.Reins("backup", filepath.Join(folder, "node"))
	facts, _ := json.MarshalIndent(h, "", "  ")
	w.Must(errors.Join(err, os.WriteFile(filepath.Join(folder, "history.json"), append(facts, '\n'), 0o644), os.CopyFS(filepath.Join(folder, "output"), os.DirFS(outputOf(w)))))
	// The backups are still SQLite files here, whose text can be searched.
	w.Must(filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		if bytes.Contains(data, []byte(filepath.Join(os.TempDir(), "reins-"))) {
			t.Errorf("%s has a path of this machine", path)
		}
		if filepath.Ext(path) == ".pem" {
			w.Must(os.WriteFile(path, expired(w, data), 0o600))
		}
		return err
	}))
	if server != nil {
		dump, err := exec.Command(server.Program("pg_dump"), "--inserts", "--no-owner", "--exclude-table-data=*.replicas", "--exclude-table-data=*.claims", url).Output()
		// Only psql knows the lines that start with a backslash.
		dump = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`).ReplaceAll(dump, nil)
		w.Must(errors.Join(err, os.WriteFile(filepath.Join(folder, "postgres.sql"), dump, 0o644), os.RemoveAll(saved.Data())))
	}
	w.Must(errors.Join(backup.Seal(saved), backup.Seal(home.Dir(filepath.Join(folder, "node")))))
}

// expired dates a certificate of a week's life into the past, as later releases will find it, so that the test is the same on any day.
func expired(w *harness.World, text []byte) []byte {
	block, rest := pem.Decode(text)
	if block.Type != "CERTIFICATE" {
		return text
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	w.Must(err)
	for _, dir := range []string{home.Dir(w.Home).Identity(), home.Dir(w.Home).Approver()} {
		ca, err := tls.LoadX509KeyPair(filepath.Join(dir, "ca.pem"), filepath.Join(dir, "ca.key"))
		if w.Must(err); !cert.IsCA && cert.CheckSignatureFrom(ca.Leaf) == nil {
			cert.NotBefore, cert.NotAfter = cert.NotBefore.AddDate(-10, 0, 0), cert.NotAfter.AddDate(-10, 0, 0)
			block.Bytes, err = x509.CreateCertificate(rand.Reader, cert, ca.Leaf, cert.PublicKey, ca.PrivateKey)
			w.Must(err)
		}
	}
	return append(pem.EncodeToMemory(block), rest...)
}
