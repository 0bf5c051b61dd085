package plan

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/policy"
)

// Work is counted rather than timed, so that the same command always gets the same plan.
// The unit is a few nanoseconds.
const (
	maxWork     = 200_000_000
	segmentCost = 10_000
	fileCost    = 1000
	wordCost    = 300
	atomCost    = 100
	parseCost   = 20 // a byte

	maxLinks = 40
)

// Site is what a Machine needs to be told.
type Site struct {
	Workspace, StateDir string
	Env                 []string
	TrustedDirs         []string // beside the system's
	Shell               string   // the path of the host's own
}

// Machine is the file system as one command sees it. It remembers what it has looked at,
// so it serves one check, in one goroutine.
type Machine struct {
	site             Site
	path             string
	state, realState string
	trusted          []string
	workspaces       []string // real
	public           []string // the workspaces inside the state folder
	work             int      // what is left; negative once it has run out

	links  map[string]string // "" for anything but a link
	listed map[string][]os.DirEntry
}

func systemDirs() []string { return []string{"/usr/bin", "/bin"} }

// NewMachine starts a check.
func NewMachine(site Site) *Machine {
	m := &Machine{site: site, work: math.MaxInt, links: map[string]string{}, listed: map[string][]os.DirEntry{}}
	m.path = cmp.Or(environ.Lookup(site.Env, "PATH"), "/usr/local/bin:/usr/bin:/bin")
	for _, dir := range slices.Concat(systemDirs(), site.TrustedDirs) {
		m.trusted = append(m.trusted, filepath.Clean(dir))
	}
	if site.Workspace != "" {
		m.workspaces = []string{m.Real("", site.Workspace)}
	}
	if site.StateDir == "" {
		return m
	}
	m.state, m.realState = filepath.Clean(site.StateDir), m.Real("", site.StateDir)
	m.workspaces = append(m.workspaces, m.Real(m.realState, "workspace"))
	state := home.Dir(m.realState)
	for _, dir := range m.workspaces {
		// A caller can lend any folder as its workspace, so that alone must not open the state.
		ours := slices.ContainsFunc([]string{state.Identity(), state.Run(), state.Logs(), state.Data()}, func(own string) bool { return paths.Within(own, dir) })
		if info, err := os.Stat(dir); !ours && !paths.Within(dir, m.realState) && (err != nil || info.IsDir()) {
			m.public = append(m.public, dir)
		}
	}
	return m
}

func (m *Machine) spend(work int) bool {
	m.work = max(m.work-work, -1)
	return m.work >= 0
}

// Real resolves path from the real directory dir as the kernel would, and carries on by name
// where files are absent. It returns "" if it can't tell.
func (m *Machine) Real(dir, path string) string {
	current, rest := dir, filepath.ToSlash(path)
	restart := func(path string) {
		volume := filepath.VolumeName(path)
		current, rest = volume+string(filepath.Separator), filepath.ToSlash(path[len(volume):])
	}
	if filepath.IsAbs(path) {
		restart(path)
	}
	for followed := 0; rest != ""; {
		if current == "" || followed > maxLinks || !m.spend(atomCost+len(current)) {
			return ""
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(current, name)
		target := m.link(next, dir)
		if target == "" {
			current = next
			continue
		}
		followed++
		if filepath.IsAbs(target) {
			restart(target + "/" + rest)
		} else {
			rest = filepath.ToSlash(target) + "/" + rest
		}
	}
	return current
}

// link returns a link's target, or "". In /proc, "self" must mean a process in dir, not the host.
func (m *Machine) link(path, dir string) string {
	if rest, ok := strings.CutPrefix(path, "/proc/"); ok {
		switch self := strconv.Itoa(os.Getpid()); {
		case rest == "thread-self":
			return self
		case rest == self+"/cwd":
			return dir
		case strings.HasPrefix(rest, self+"/fd/"):
			return ""
		}
	}
	target, known := m.links[path]
	if !known && m.spend(fileCost) {
		target, _ = os.Readlink(path)
		m.links[path] = target
	}
	return target
}

// Absolute returns a clean path for a file. Links in it stay, except those before a `..`,
// where cleaning alone would name another file.
func (m *Machine) Absolute(dir, path string) string {
	if i := strings.LastIndex("/"+path+"/", "/../"); i >= 0 {
		dir, path = m.Real(dir, path[:i+2]), "."+path[i+2:]
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, path)
}

// IsExecutable reports whether path is a file that can be run.
func (m *Machine) IsExecutable(path string) bool {
	m.spend(fileCost)
	info, err := os.Stat(path)
	return err == nil && m.mayRun(info)
}

// lookUp resolves a command's name from the real directory dir.
func (m *Machine) lookUp(name, dir, searchPath string) policy.Program {
	if hasFolder(name) {
		path := m.Absolute(dir, name)
		if onWindows {
			path = cmp.Or(m.runnable(path), path)
		}
		return m.Describe(name, path, false)
	}
	if folder, path := m.firstIn(filepath.SplitList(searchPath), name, dir); path != "" {
		// Through a relative folder, a bare name is whatever lies in the working directory.
		return m.Describe(name, path, filepath.IsAbs(folder))
	}
	return policy.Program{Name: name}
}

// firstIn returns the first folder that has a program, and the program's path.
func (m *Machine) firstIn(folders []string, name, dir string) (folder, path string) {
	for _, folder := range folders {
		if path := m.runnable(m.Absolute(dir, cmp.Or(folder, ".")+"/"+name)); m.work >= 0 && path != "" {
			return folder, path
		}
	}
	return "", ""
}

// Describe says what is known about the program at a clean, absolute path.
func (m *Machine) Describe(name, path string, onPath bool) policy.Program {
	p := policy.Program{Name: name}
	if p.Real = m.Real("", path); p.Real == "" {
		return p
	}
	folder := m.Real("", filepath.Dir(path))
	p.Path, p.OnPath = path, onPath
	// Just any link to a trusted folder won't do: it could lead elsewhere by the time of the run.
	found := filepath.Dir(path)
	p.Trusted = m.trusts(folder) && (found == folder || slices.Contains(m.trusted, found) || onPath && !m.InWorkspace(found))
	// A workspace of / or /usr does not make the system's programs the agent's.
	p.InWorkspace = !m.trusts(filepath.Dir(p.Real)) && m.InWorkspace(p.Real) || !p.Trusted && (m.InWorkspace(folder) || m.InWorkspace(path))
	p.Trusted = p.Trusted && !p.InWorkspace
	return p
}

func (m *Machine) trusts(realDir string) bool {
	return realDir != "" && slices.ContainsFunc(m.trusted, func(dir string) bool { return m.Real("", dir) == realDir })
}

// InWorkspace reports whether a real path is where the agent writes.
func (m *Machine) InWorkspace(path string) bool {
	return slices.ContainsFunc(m.workspaces, func(dir string) bool { return paths.Within(dir, path) })
}

// Folders returns the absolute folders of PATH.
func (m *Machine) Folders() []string {
	return slices.DeleteFunc(filepath.SplitList(m.path), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Home is the home of the host's user, who owns the approvals file. No command's HOME moves it.
func (m *Machine) Home() string {
	dir, _ := os.UserHomeDir()
	return dir
}

// Find returns the path of a bare name on PATH, or "".
func (m *Machine) Find(name string) string { return m.lookUp(name, "", m.path).Path }

// Exists reports whether path names a file or folder.
func (m *Machine) Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Same reports whether two absolute paths name one file or folder.
func (m *Machine) Same(a, b string) bool {
	if !filepath.IsAbs(a) || !filepath.IsAbs(b) {
		return false
	}
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// Aliases returns the program's path, each link on the way to its file, and their twins
// where /bin is /usr/bin.
func (m *Machine) Aliases(p policy.Program) []string {
	var paths []string
	for path := p.Path; path != "" && len(paths) < maxLinks; {
		folder := m.Real("", filepath.Dir(path))
		direct := filepath.Join(folder, filepath.Base(path))
		paths = append(paths, path, direct)
		if short, ok := strings.CutPrefix(direct, "/usr/"); ok && m.Real("/", filepath.Dir(short)) == folder {
			paths = append(paths, "/"+short)
		}
		if path = m.link(direct, ""); path != "" {
			path = m.Absolute(folder, path)
		}
	}
	return withStems(slices.Compact(paths))
}
