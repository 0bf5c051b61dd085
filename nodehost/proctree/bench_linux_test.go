package proctree

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// BenchmarkRun times /bin/true from start until its tree is gone, beside
// os/exec, which contains nothing.
func BenchmarkRun(b *testing.B) {
	const path = "/bin/true"
	measure := func(name string, setUp func(*testing.B) (once func())) {
		b.Run(name+"/serial", func(b *testing.B) {
			once := setUp(b)
			b.ReportAllocs()
			for b.Loop() {
				once()
			}
		})
		b.Run(name+"/16-at-once", func(b *testing.B) {
			once := setUp(b)
			b.SetParallelism(max(1, 16/runtime.GOMAXPROCS(0)))
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					once()
				}
			})
		})
	}
	measure("os-exec", func(b *testing.B) func() {
		null := must(os.OpenFile(os.DevNull, os.O_RDWR, 0))
		b.Cleanup(func() { _ = null.Close() })
		return func() {
			check(b, (&exec.Cmd{Path: path, Env: []string{}, Stdin: null, Stdout: null, Stderr: null}).Run())
		}
	})
	for _, containment := range linuxBackends {
		measure(containment, func(b *testing.B) func() {
			l := launch(b, containment)
			return func() { run(b, l, Spec{Path: path}) }
		})
	}
}
