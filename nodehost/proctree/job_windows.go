package proctree

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"
)

// jobBackend creates each command inside a job object of its own, which no
// descendant may leave. Only this process has a handle to the job, and the
// system ends a job's processes when that closes, so no guardian is needed.
type jobBackend struct{}

func (jobBackend) close() error { return nil }

func (jobBackend) start(spec Spec) (*Tree, error) {
	j, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("make a job object: %s", err.Error())
	}
	process, pid, err := spawn(spec, j.handle)
	if err != nil {
		j.recycle()
		return nil, err
	}
	t := newTree(pid, j)
	go func() {
		status := awaitStatus(process)
		closeHandle(process)
		if j.empty() {
			t.finish(status, nil)
		} else {
			t.finish(status, j.awaitEmpty)
		}
	}()
	return t, nil
}

// A job holds one tree. Its port gets a message whenever a process comes or goes.
type job struct{ handle, port windows.Handle }

func newJob() (_ *job, err error) {
	j := &job{}
	if j.handle, err = windows.CreateJobObject(nil, nil); err != nil {
		return nil, err
	}
	if j.port, err = windows.CreateIoCompletionPort(windows.InvalidHandle, 0, 0, 1); err != nil {
		closeHandle(j.handle)
		return nil, err
	}
	limits := &windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION{}
	// A crash must end its process, not wait for someone to close a dialog.
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
	association := &struct {
		key  uintptr
		port windows.Handle
	}{port: j.port}
	if err := errors.Join(
		configure(j.handle, windows.JobObjectExtendedLimitInformation, limits),
		configure(j.handle, windows.JobObjectAssociateCompletionPortInformation, association),
	); err != nil {
		j.recycle()
		return nil, err
	}
	return j, nil
}

func configure[T any](job windows.Handle, class uint32, value *T) error {
	// The wrapper takes an integer, so nothing else keeps the value in place.
	var pin runtime.Pinner
	pin.Pin(value)
	defer pin.Unpin()
	_, err := windows.SetInformationJobObject(job, class, uintptr(unsafe.Pointer(value)), uint32(unsafe.Sizeof(*value)))
	return err
}

func (j *job) pids() []uintptr {
	// The list starts with two 32-bit counts: of all processes, and of those that fitted.
	const header = 8 / unsafe.Sizeof(uintptr(0))
	var pin runtime.Pinner
	defer pin.Unpin()
	for room := 64; ; room *= 4 {
		list := make([]uintptr, room)
		pin.Pin(&list[0])
		counts := (*[2]uint32)(unsafe.Pointer(&list[0]))
		err := windows.QueryInformationJobObject(j.handle, windows.JobObjectBasicProcessIdList,
			uintptr(unsafe.Pointer(counts)), uint32(room)*uint32(unsafe.Sizeof(list[0])), nil)
		if !errors.Is(err, windows.ERROR_MORE_DATA) {
			return list[header:][:counts[1]]
		}
	}
}

func (j *job) empty() bool { return len(j.pids()) == 0 }

// awaitEmpty also looks once a second, since the system does not promise to deliver the messages.
func (j *job) awaitEmpty() {
	for !j.empty() {
		var message uint32
		var key uintptr
		// This receives a pid, so it must not be a variable that the collector takes for a pointer.
		var detail uintptr
		_ = windows.GetQueuedCompletionStatus(j.port, &message, &key, (**windows.Overlapped)(unsafe.Pointer(&detail)), 1000)
	}
}

func (j *job) members() []member { return living(inspectAll(j.pids())) }

func (j *job) kill() { _ = windows.TerminateJobObject(j.handle, exitKilled) }

func (j *job) recycle() {
	closeHandle(j.handle)
	closeHandle(j.port)
}
