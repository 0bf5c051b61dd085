package runner

import (
	"os"
)

// pump copies a command's output to a sink.
type pump struct {
	source *os.File
	done   chan struct{}
}

func startPump(source *os.File, sink func([]byte)) *pump {
	p := &pump{source: source, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		for chunk := make([]byte, 32<<10); ; {
			size, err := source.Read(chunk)
			if sink(chunk[:size]); err != nil {
				return
			}
		}
	}()
	return p
}

func (p *pump) finish() {
	<-p.done
	_ = p.source.Close()
}
