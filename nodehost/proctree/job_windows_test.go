package proctree

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

// TestMain also plays the commands, by a first argument that is no flag.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || strings.HasPrefix(os.Args[1], "-") {
		os.Exit(m.Run())
	}
	switch rest := os.Args[2:]; os.Args[1] {
	case "echo":
		input, _ := io.ReadAll(os.Stdin)
		dir, _ := os.Getwd()
		fmt.Printf("%q %s %s %s\n", rest, input, os.Getenv("word"), dir)
	case "exit":
		os.Exit(must(strconv.Atoi(rest[0])))
	case "leave", "stay":
		child := exec.Command(self, "sleep")
		child.SysProcAttr = &windows.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
		_ = child.Start()
		if fmt.Println(child.Process.Pid); os.Args[1] == "stay" {
			time.Sleep(time.Hour)
		}
	case "host":
		must(must(NewLauncher(Options{})).Start(Spec{Path: self, Args: []string{self, "stay"}, Env: os.Environ(), Stdout: os.Stdout}))
		time.Sleep(time.Hour)
	case "sleep":
		time.Sleep(time.Hour)
	}
}

var self = must(os.Executable())

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

// start returns a tree and its first line of output.
func start(t *testing.T, spec Spec, args ...string) (*Tree, string) {
	launcher := must(NewLauncher(Options{}))
	r, w := pipe(t)
	spec.Path, spec.Args, spec.Env, spec.Stdout, spec.Stderr = self, append([]string{self}, args...), append(os.Environ(), spec.Env...), w, w
	tree := must(launcher.Start(spec))
	t.Cleanup(func() {
		tree.End(sigKill)
		tree.Release()
		_ = launcher.Close()
	})
	_ = w.Close()
	return tree, firstLine(r)
}

func firstLine(r io.Reader) string {
	line, _ := bufio.NewReader(r).ReadString('\n')
	return strings.TrimSpace(line)
}

// watch returns a wait for the end of the process with this pid.
func watch(t *testing.T, pid string) func() {
	process := must(windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(must(strconv.Atoi(pid)))))
	return func() {
		defer closeHandle(process)
		if event, _ := windows.WaitForSingleObject(process, 60_000); event != windows.WAIT_OBJECT_0 {
			t.Errorf("pid %s is still running", pid)
		}
	}
}

func TestACommandGetsWhatItIsGiven(t *testing.T) {
	r, w := pipe(t)
	_, _ = w.WriteString("input")
	_ = w.Close()
	dir, words := os.Getenv("SystemRoot"), []string{"", `a "b" c\`, `\"`, "é日本😀", "x\ny"}
	_, got := start(t, Spec{Stdin: r, Dir: dir, Env: []string{"WORD=ü"}}, append([]string{"echo"}, words...)...)
	if want := fmt.Sprintf("%q input ü %s", words, dir); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestExitCodes(t *testing.T) {
	for _, code := range []int{0, 7, 259, -1073741819} {
		tree, _ := start(t, Spec{}, "exit", strconv.Itoa(code))
		if <-tree.Gone(); tree.Status() != (Status{Code: code}) {
			t.Errorf("exit %d gave %+v", code, tree.Status())
		}
	}
}

func TestOtherHandlesAreNotInherited(t *testing.T) {
	r, w := pipe(t) // inheritable
	tree, _ := start(t, Spec{}, "stay")
	_ = w.Close()
	// The pipe ends only if the running command has no copy of it.
	if _, err := io.ReadAll(r); err != nil || isClosed(tree.Exited()) {
		t.Errorf("read: %v", err)
	}
}

func TestEndingTakesTheWholeTree(t *testing.T) {
	for _, signal := range []string{sigTerm, sigKill} {
		tree, child := start(t, Spec{}, "stay")
		ended := watch(t, child)
		if err := tree.Signal("SIGINT"); err == nil || !strings.Contains(err.Error(), "Windows") {
			t.Errorf("SIGINT: %v", err)
		}
		if ending := tree.End(signal); ending.Signal != signal || len(ending.Survivors) > 0 || tree.Status().Signal != signal {
			t.Errorf("%s: %+v, %+v", signal, ending, tree.Status())
		}
		ended()
	}
}

func TestAnOrphanStaysAMember(t *testing.T) {
	tree, child := start(t, Spec{}, "leave")
	ended := watch(t, child)
	<-tree.Exited()
	members := tree.Members()
	if isClosed(tree.Gone()) || !slices.ContainsFunc(members, func(p Process) bool { return strconv.Itoa(p.Pid) == child && strings.HasSuffix(self, p.Name) }) {
		t.Errorf("members %v lack pid %s", members, child)
	}
	tree.End(sigTerm)
	ended()
}

func TestTreesEndWithTheHost(t *testing.T) {
	host := exec.Command(self, "host")
	output := must(host.StdoutPipe())
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	ended := watch(t, firstLine(output))
	_, _ = host.Process.Kill(), host.Wait()
	ended()
}
