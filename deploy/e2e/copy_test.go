//go:build unix

package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
)

func wantCopy(w *harness.World, path string, content []byte, mode fs.FileMode) {
	w.T.Helper()
	got, err := os.ReadFile(path)
	w.Must(err)
	info, err := os.Stat(path)
	if w.Must(err); !bytes.Equal(got, content) || info.Mode() != mode {
		w.T.Errorf("%s has %d bytes (%.20q) and mode %v, want %d and %v", path, len(got), got, info.Mode(), len(content), mode)
	}
}

func wantOnly(w *harness.World, dir string, want ...string) {
	w.T.Helper()
	entries, err := os.ReadDir(dir)
	w.Must(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !slices.Equal(names, want) {
		w.T.Errorf("%s holds %q, want %q", dir, names, want)
	}
}

func uploadOf(path string, content []byte) *pb.ExecRequest {
	upload := &pb.Transfer_Upload{Name: []byte("name"), Size: int64(len(content)), Mode: 0o644, Sha256: fmt.Sprintf("%x", sha256.Sum256(content))}
	return &pb.ExecRequest{Transfer: &pb.Transfer{Path: []byte(path), Upload: upload}}
}

func TestCopyBothWays(t *testing.T) {
	w := newWorld(t)
	node := w.NewNode()
	// The node has no programs, and room for less output than the file.
	node.Env = append(node.Env, "PATH="+t.TempDir(), "SHELL=/bin/sh")
	w.Must(node.Configure(fmt.Sprintf("{agents: {defaults: {workspace: %q}}, limits: {runOutputBytes: 1048576}}", node.Workspace)))
	w.Join(node, "box")
	large := make([]byte, 20<<20)
	_, _ = rand.Read(large)
	for _, host := range []string{"box", "gateway"} {
		for name, content := range map[string][]byte{"large": large, "empty": nil, "-it's $(a): \"b\"\n": []byte("odd")} {
			there, back := t.TempDir(), t.TempDir()
			w.Must(errors.Join(os.WriteFile(w.Path(name), content, 0o600), os.Chmod(w.Path(name), 0o751)))
			if said := w.CLI("cp", "./"+name, host+":"+there); !strings.Contains(said, fmt.Sprintf("%x", sha256.Sum256(content))) {
				t.Errorf("no digest in %q", said)
			}
			w.CLI("cp", host+":"+filepath.Join(there, name), back)
			for _, dir := range []string{there, back} {
				wantCopy(w, filepath.Join(dir, name), content, 0o751)
				wantOnly(w, dir, name)
			}
		}
	}

	w.Write("note", "new")
	w.CLI("cp", "note", "box:")
	wantCopy(w, filepath.Join(node.Workspace, "note"), []byte("new"), 0o666)
	w.CLI("cp", "note", "box:~/renamed")
	wantCopy(w, filepath.Join(node.UserHome, "renamed"), []byte("new"), 0o666)
	w.Write("target", "old")
	w.Must(os.Symlink("target", w.Path("link")))
	if w.CLI("cp", "box:note", "link"); w.Read("target") != "new" {
		t.Error("a copy must write through a link")
	}
}

func TestCopyRefusesBadInput(t *testing.T) {
	w := newWorld(t)
	w.Join(w.Share(w.NewNode()), "box")
	w.Write("dir/file", "x")
	w.Must(errors.Join(syscall.Mkfifo(w.Path("dir/fifo"), 0o666), os.Symlink("nowhere", w.Path("dir/dangling"))))
	for words, want := range map[string]string{
		"dir/file": "one source and one destination", "dir/file dir/b": "both sides are on this machine", "box:a gateway:b": "both sides name a host",
		"dir/file role=web:a": "selector", "dir/file nobody:a": "no node matches", "--timeout soon dir/file box:a": "--timeout",
		"dir box:a": "is a directory", "box:dir dir/a": "is a directory", "box:dir/ dir/a": "is a directory",
		"absent box:dir": "no such file", "box:absent dir/file": "no such file",
		"dir/file box:dir/no/": "directory does not exist", "box:dir/file dir/no/a": "directory does not exist",
		"dir/fifo box:a": "not a regular file", "box:dir/fifo dir/a": "not a regular file", "dir/file box:dir/fifo": "not a regular file",
		"dir/file box:dir/dangling": "follow the link",
	} {
		refusedCLI(w, want, strings.Fields("cp "+words)...)
	}
	wantOnly(w, w.Path("dir"), "dangling", "fifo", "file")
	wantCopy(w, w.Path("dir/file"), []byte("x"), 0o666)

	gateway := w.GRPC()
	for name, spoil := range map[string]func(*pb.ExecRequest){
		"a command":        func(r *pb.ExecRequest) { r.Command = "true" },
		"env":              func(r *pb.ExecRequest) { r.Env = map[string]string{"A": "b"} },
		"a path as a name": func(r *pb.ExecRequest) { r.Transfer.Upload.Name = []byte("../a") },
		"setuid":           func(r *pb.ExecRequest) { r.Transfer.Upload.Mode = 0o4755 },
		"no digest":        func(r *pb.ExecRequest) { r.Transfer.Upload.Sha256 = "" },
	} {
		request := uploadOf(w.Path("dir"), nil)
		spoil(request)
		if _, err := gateway.Stream(t.Context(), request, client.Stdio{Stdin: strings.NewReader("")}); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := gateway.Exec.Exec(t.Context(), uploadOf(w.Path("dir"), nil)); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a transfer without a stream: %v", err)
	}
}

func TestCopyLeavesNoPartialFile(t *testing.T) {
	w := newWorld(t)
	w.Write("dir/file", "old")
	gateway, content := w.GRPC(), make([]byte, 16<<20)
	untouched := func(run *pb.Run, err error) {
		t.Helper()
		if w.Must(err); run.ExitCode != nil && *run.ExitCode == 0 {
			t.Error("the copy succeeded")
		}
		wantOnly(w, w.Path("dir"), "file")
		wantCopy(w, w.Path("dir/file"), []byte("old"), 0o666)
	}
	for _, arrives := range []string{"ne", "neW", "newer"} {
		untouched(gateway.Stream(t.Context(), uploadOf(w.Path("dir/file"), []byte("new")), client.Stdio{Stdin: strings.NewReader(arrives)}))
	}
	signals := []string{"SIGTERM"}
	if runtime.GOOS == "linux" {
		signals = append(signals, "SIGKILL")
	}
	for _, signal := range signals {
		reader, writer := io.Pipe()
		untouched(gateway.Stream(t.Context(), uploadOf(w.Path("dir/file"), content), client.Stdio{Stdin: reader, Started: func(run *pb.Run) {
			go func() {
				// This is more than the buffers on the way hold, so the file has been begun.
				_, _ = writer.Write(content[1:])
				_, _ = gateway.Process.Kill(t.Context(), &pb.KillRequest{SessionId: run.RunId, Signal: signal})
			}()
		}}))
		w.Must(writer.Close())
	}

	w.Must(errors.Join(os.WriteFile(w.Path("endless"), nil, 0o644), os.Truncate(w.Path("endless"), 8<<30)))
	w.Join(w.Share(w.NewNode()), "box")
	cmd := w.Command("cp", "box:endless", "dir/file")
	w.Must(cmd.Start())
	w.Await("the download to start", func() bool { nodes, err := w.Nodes(); return err == nil && nodes[0].Running == 1 })
	w.Must(cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	if untouched(&pb.Run{}, nil); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("an interrupted download: %v", cmd.ProcessState)
	}
}

func TestCopyObeysPolicy(t *testing.T) {
	w := newWorld(t)
	node := w.Join(w.Share(w.NewNode()), "box")
	w.Write("public", "text")
	w.Write("secret", "hush")
	w.NodeRules(node, `{"version": 1, "defaults": {"security": "deny"}}`)
	refusedCLI(w, "denied", "cp", "public", "box:out")
	refusedCLI(w, "denied", "cp", "box:public", "out")

	w.Config(`{tools: {exec: {mode: "allowlist"}}}`)
	w.NodeRules(node, `{"version": 1}`)
	refusedCLI(w, "no allow rule", "cp", "box:public", "out")
	w.NodeRules(node, `{"version": 1, "agents": {"main": {"allowlist": ["cat"], "denylist": [{"pattern": "cat", "argPattern": "secret$"}]}}}`)
	refusedCLI(w, "denylist", "cp", "box:secret", "out")
	refusedCLI(w, "own state", "cp", "box:"+filepath.Join(node.Home, "exec-approvals.json"), "out")
	refusedCLI(w, "redirects", "cp", "public", "box:out")
	w.Absent("out")
	w.CLI("cp", "box:public", "fetched")
	wantCopy(w, w.Path("fetched"), []byte("text"), 0o666)

	w.Config(askMode)
	decide := func(decision string, meanwhile func()) int {
		cmd := w.Command("cp", "public", "box:out")
		w.Must(cmd.Start())
		w.Await("the request", func() bool { return len(pending(w)) == 1 })
		request := pending(w)[0]
		if want := fmt.Sprintf(`copy the caller's file "public" (4 bytes, mode 0666, SHA-256 %x) to %q on node box`, sha256.Sum256([]byte("text")), w.Path("out")); request.Command != want {
			t.Errorf("asked about %s, want %s", request.Command, want)
		}
		meanwhile()
		w.CLI("approve", request.ID, decision)
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	}
	if decide("deny", func() {}) != 1 || decide("allow-once", func() { w.Write("public", "else") }) != 1 {
		t.Error("a denied copy, or one of other content than was approved, must fail")
	}
	w.Absent("out")
	w.Write("public", "text")
	if decide("allow-once", func() { w.Must(os.Mkdir(w.Path("out"), 0o777)) }) != 1 {
		t.Error("a copy to another path than was approved must fail")
	}
	w.Must(os.Remove(w.Path("out")))
	if decide("allow-once", func() { w.Absent("out") }) != 0 || w.Read("out") != "text" {
		t.Error("an approved copy must arrive")
	}
}

func TestCopyRunsAsTheCommandsUser(t *testing.T) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("needs root on Linux, to become another user")
	}
	const other = 65534
	owner := func(w *harness.World, name string) uint32 {
		info, err := os.Stat(w.Path(name))
		w.Must(err)
		return info.Sys().(*syscall.Stat_t).Uid
	}
	for _, cgroup := range []string{"1", "0"} {
		t.Run("REINS_CGROUP="+cgroup, func(t *testing.T) {
			w := newWorld(t)
			w.Env = append(w.Env, "REINS_CGROUP="+cgroup)
			w.Workspace = filepath.Join(w.Dir, "shared")
			w.Write("note", "text")
			w.Must(errors.Join(os.Chmod(w.Dir, 0o755), os.WriteFile(w.Path("roots"), []byte("hush"), 0o600)))
			w.Config(fmt.Sprintf(`{agents: {defaults: {workspace: %q}}, tools: {exec: {runAs: "nobody"}}}`, w.Workspace))
			if w.CLI("cp", "note", "gateway:sent"); owner(w, "sent") != other {
				t.Error("the copy must belong to the runAs user")
			}
			refusedCLI(w, "permission denied", "cp", "gateway:roots", "out")
			refusedCLI(w, "permission denied", "cp", "note", "gateway:roots")
			wantCopy(w, w.Path("roots"), []byte("hush"), 0o600)
			if w.CLI("cp", "gateway:note", "sent"); owner(w, "sent") != other {
				t.Error("a file that root replaces must keep its owner")
			}
		})
	}
}
