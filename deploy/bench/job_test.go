package main

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/reins/reins/services/runview"
)

func TestWrongResultsFail(t *testing.T) {
	right := strings.Repeat("abcdefg\n", 100_000)
	j := job{want: content{[]byte("abcdefg\n"), int64(len(right))}}
	for name, output := range map[string]string{
		"right": right, "empty": "", "short": right[:len(right)-8], "long": right + right[:8],
		"wrong head": "x" + right[1:], "wrong tail": right[:len(right)-1] + "x",
	} {
		stream := &checker{want: j.want}
		_, _ = io.Copy(stream, iotest.HalfReader(strings.NewReader(output)))
		whole := runview.Result{ExitCode: new(int32(0)), TotalBytes: int64(len(output)), Aggregated: output}
		ends := whole
		ends.Aggregated, ends.Truncated = output[:min(len(output), 15_000)]+"..."+output[max(0, len(output)-15_000):], true
		for how, err := range map[string]error{"streamed": stream.result(), "whole": j.checkCaptured(whole), "ends": j.checkCaptured(ends)} {
			if (err == nil) != (name == "right") {
				t.Errorf("%s output, %s: got %v", name, how, err)
			}
		}
	}
	for _, code := range []*int32{nil, new(int32(1))} {
		if (job{}).checkCaptured(runview.Result{ExitCode: code}) == nil {
			t.Error("a run that did not exit with 0 passed")
		}
	}
}
