package approvalsfile

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

const (
	writerHome  = "APPROVALSFILE_TEST_HOME"
	writerRules = 20
)

func TestMain(m *testing.M) {
	home := os.Getenv(writerHome)
	if home == "" {
		goleak.VerifyTestMain(m)
	}
	var writers sync.WaitGroup
	for i := range writerRules {
		writers.Go(func() {
			if err := allow(home, fmt.Sprintf("tool-%d-%d", os.Getpid(), i)); err != nil {
				panic(err)
			}
		})
	}
	writers.Wait()
}

func TestProcessesLoseNoUpdate(t *testing.T) {
	const processes = 4
	home := t.TempDir()
	var writers sync.WaitGroup
	for range processes {
		writers.Go(func() {
			writer := exec.Command(os.Args[0])
			writer.Env = append(os.Environ(), writerHome+"="+home)
			if out, err := writer.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	writers.Wait()
	if got := len(load(t, home)["main"].Allowlist); got != processes*writerRules {
		t.Errorf("%d rules of %d", got, processes*writerRules)
	}
}

const persons = `{defaults: {security: "deny"}}`

func TestStartsAgainWhenAPersonSaves(t *testing.T) {
	for name, home := range map[string]string{"changed": homeWith(t, "{}"), "created": t.TempDir()} {
		save := sync.OnceFunc(func() { must(t, os.WriteFile(fileIn(home), []byte(persons), 0o600)) })
		must(t, edit(home, create, func(d document) {
			save()
			d.appendTo("main", "allowlist", []any{"ls"})
		}))
		if text := textOf(t, home); !strings.Contains(text, "deny") || !strings.Contains(text, "ls") {
			t.Errorf("%s: %s", name, text)
		}
	}
}

func TestASaveAfterTheLastLookGoesBack(t *testing.T) {
	home := homeWith(t, persons)
	temp := filepath.Join(home, "temp")
	must(t, os.WriteFile(temp, []byte("ours"), 0o600))
	if err := errors.Join(exchange(temp, fileIn(home)), exchange(temp, fileIn(home))); err != nil {
		t.Skip("this file system cannot exchange two files: ", err)
	}
	if err := swapIn(temp, fileIn(home), []byte("{}"), []byte("ours")); !errors.Is(err, errChanged) || textOf(t, home) != persons {
		t.Errorf("%v, leaving %s", err, textOf(t, home))
	}
}

func TestWaitsForASaveInProgress(t *testing.T) {
	for name, begin := range map[string]func(path string) error{
		"truncated":    func(path string) error { return os.Truncate(path, 0) },
		"renamed away": func(path string) error { return os.Rename(path, path+"~") },
	} {
		synctest.Test(t, func(t *testing.T) {
			home := homeWith(t, "{}")
			must(t, begin(fileIn(home)))
			time.AfterFunc(saveGrace/2+1, func() { _ = os.WriteFile(fileIn(home), []byte(persons), 0o600) })
			must(t, allow(home, "ls"))
			if text := textOf(t, home); !strings.Contains(text, "deny") || !strings.Contains(text, "ls") {
				t.Errorf("%s: %s", name, text)
			}
		})
	}
}
