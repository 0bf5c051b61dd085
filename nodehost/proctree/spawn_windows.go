package proctree

import (
	"os"
	"slices"
	"strings"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
)

// attributeJobList is PROC_THREAD_ATTRIBUTE_JOB_LIST. With it there is no moment
// at which a process exists outside its job, as there is with a later assignment.
const attributeJobList = 0x0002_000D

// spawn starts a process in a job. Its strings hold no NUL. The caller closes the handle.
func spawn(spec Spec, job windows.Handle) (process windows.Handle, pid int, err error) {
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return 0, 0, err
	}
	defer attributes.Delete()
	if err := attributes.Update(attributeJobList, unsafe.Pointer(&job), unsafe.Sizeof(job)); err != nil {
		return 0, 0, err
	}
	startup := windows.StartupInfoEx{ProcThreadAttributeList: attributes.List()}
	// With a terminal the handles stay zero, which means the console's own and not the host's.
	startup.Cb, startup.Flags = uint32(unsafe.Sizeof(startup)), windows.STARTF_USESTDHANDLES
	flags := uint32(windows.EXTENDED_STARTUPINFO_PRESENT | windows.CREATE_UNICODE_ENVIRONMENT)
	if spec.Terminal {
		// This attribute takes the handle itself in place of a pointer to it.
		err = attributes.Update(windows.PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, *(*unsafe.Pointer)(unsafe.Pointer(&spec.Console)), unsafe.Sizeof(spec.Console))
	} else {
		var handles [3]windows.Handle
		for i, file := range []*os.File{spec.Stdin, spec.Stdout, spec.Stderr} {
			self := windows.CurrentProcess()
			if err := windows.DuplicateHandle(self, windows.Handle(file.Fd()), self, &handles[i], 0, true, windows.DUPLICATE_SAME_ACCESS); err != nil {
				return 0, 0, err
			}
			defer closeHandle(handles[i])
		}
		startup.StdInput, startup.StdOutput, startup.StdErr = handles[0], handles[1], handles[2]
		// A hidden console of its own keeps the command's code page and the host's Ctrl-C apart.
		flags |= windows.CREATE_NO_WINDOW
		err = attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&handles), unsafe.Sizeof(handles))
	}
	if err != nil {
		return 0, 0, err
	}
	var dir *uint16
	if spec.Dir != "" {
		dir = wide(spec.Dir)
	}
	var created windows.ProcessInformation
	err = windows.CreateProcess(wide(spec.Path), wide(windows.ComposeCommandLine(spec.Args)), nil, nil, !spec.Terminal, flags,
		wide(environmentBlock(spec.Env)), dir, &startup.StartupInfo, &created)
	if err != nil {
		return 0, 0, err
	}
	closeHandle(created.Thread)
	return created.Process, int(created.ProcessId), nil
}

// environmentBlock sorts by name without regard to case, as Windows requires.
func environmentBlock(env []string) string {
	name := func(pair string) string {
		name, _, _ := strings.Cut(pair, "=")
		return strings.ToUpper(name)
	}
	sorted := slices.SortedStableFunc(slices.Values(env), func(a, b string) int { return strings.Compare(name(a), name(b)) })
	return strings.Join(sorted, "\x00") + "\x00"
}

func wide(text string) *uint16 { return &utf16.Encode([]rune(text + "\x00"))[0] }
