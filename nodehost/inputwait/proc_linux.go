package inputwait

import "golang.org/x/sys/unix"

// These use bare descriptors, because os.File would offer each file to the poller.

func withFile(path string, use func(fd int) error) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

// readFile returns the first 8 KiB.
func readFile(path string) (text string, err error) {
	err = withFile(path, func(fd int) error {
		var buffer [8 << 10]byte
		size, err := unix.Read(fd, buffer[:])
		text = string(buffer[:max(size, 0)])
		return err
	})
	return text, err
}

func list(dir string, limit int) (names []string, err error) {
	err = withFile(dir, func(fd int) error {
		var buffer [4 << 10]byte
		size, err := unix.ReadDirent(fd, buffer[:])
		_, _, names = unix.ParseDirent(buffer[:max(size, 0)], limit, nil)
		return err
	})
	return names, err
}

// memory returns all the bytes asked for, or none.
func (p process) memory(address uint64, size int) (data []byte) {
	if address == 0 || size == 0 {
		return nil
	}
	_ = withFile(p.dir+"/mem", func(fd int) error {
		buffer := make([]byte, size)
		got, err := unix.Pread(fd, buffer, int64(address))
		if got == size {
			data = buffer
		}
		return err
	})
	return data
}
