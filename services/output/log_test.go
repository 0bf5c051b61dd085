package output

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/seeded"
)

// memory is a storage that grows to a limit.
type memory struct {
	data   []byte
	limit  int
	broken bool
}

func (m *memory) ReadAt(data []byte, at int64) (int, error) { return copy(data, m.data[at:]), nil }

func (m *memory) WriteAt(data []byte, at int64) (int, error) {
	if m.broken {
		return 0, errors.New("broken")
	}
	fits := data[:min(len(data), m.limit-int(at))]
	m.data = append(m.data, fits[copy(m.data[at:], fits):]...)
	if len(fits) < len(data) {
		return len(fits), errors.New("full")
	}
	return len(fits), nil
}

func read(t rapid.TB, log *Log, query *pb.OutputQuery) *pb.Excerpt {
	excerpt, err := log.Read(context.Background(), query)
	if err != nil {
		t.Fatal(err)
	}
	return excerpt
}

// checkAgainst compares a log with all the bytes that were written to it, of which head and tail must be kept.
func checkAgainst(t *rapid.T, log *Log, all []byte, kept int) {
	lines := bytes.SplitAfter(all, []byte("\n"))
	if len(lines[len(lines)-1]) == 0 {
		lines = lines[:len(lines)-1]
	}
	stored := 0
	for _, span := range read(t, log, &pb.OutputQuery{HeadBytes: 1 << 30, TailBytes: 1 << 30}).Spans {
		stored += len(span.Data)
	}
	if stored != min(len(all), kept) {
		t.Fatalf("%d of %d bytes are stored, want %d", stored, len(all), kept)
	}
	for range 10 {
		first, count := rapid.IntRange(0, len(lines)+1).Draw(t, "first"), rapid.IntRange(1, 50).Draw(t, "count")
		query := &pb.OutputQuery{FirstLine: new(int64(first)), LineCount: new(int64(count)), HeadBytes: 1 << 30, TailBytes: 1 << 30}
		if rapid.Bool().Draw(t, "last") {
			first, query.LastLines = max(0, len(lines)-count), query.LineCount
		}
		excerpt := read(t, log, query)
		start := len(bytes.Join(lines[:min(first, len(lines))], nil))
		end := start + len(bytes.Join(lines[min(first, len(lines)):min(first+count, len(lines))], nil))
		covered := 0
		for _, span := range excerpt.Spans {
			if covered += len(span.Data); !bytes.Equal(span.Data, all[span.Offset:SpanEnd(span)]) || span.Line != newlinesIn(all[:span.Offset]) ||
				span.Offset < int64(start) || SpanEnd(span) > int64(end) {
				t.Fatalf("wrong span at %d, line %d, for bytes %d to %d", span.Offset, span.Line, start, end)
			}
		}
		dropped := max(0, min(end, len(all)-kept/2)-max(start, kept/2))
		if excerpt.TotalLines != int64(len(lines)) || covered != end-start-dropped {
			t.Fatalf("%d bytes of %d to %d, in %d lines", covered, start, end, excerpt.TotalLines)
		}
	}
}

func TestLogAndCaptureAgreeWithAllBytes(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		limit := MinStorage * rapid.IntRange(1, 8).Draw(t, "limit")
		log := New(&memory{limit: limit})
		var all []byte
		for i := range rapid.IntRange(0, 30).Draw(t, "writes") {
			line := append(bytes.Repeat([]byte{byte('a' + i)}, rapid.SampledFrom([]int{7, 90, 5000, 200000}).Draw(t, "width")), '\n')
			size := rapid.IntRange(1, 150000).Draw(t, "size")
			data := bytes.Repeat(line, size/len(line)+1)[:size]
			log.Append(data, false)
			all = append(all, data...)
		}
		checkAgainst(t, log, all, limit)
		capture, err := log.Capture(MinStorage)
		if err != nil || Whole(capture) != (len(all) <= MinStorage) {
			t.Fatalf("whole is %v for %d bytes: %v", Whole(capture), len(all), err)
		}
		captured, err := OpenCapture(capture)
		if err != nil {
			t.Fatal(err)
		}
		checkAgainst(t, captured, all, MinStorage)
	})
}

func TestLosslessReaderMissesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := New(&memory{limit: MinStorage})
		log.Hold(true)
		const writes, size = 3 * maxSwitches, 7
		go func() {
			for i := range writes {
				log.Append(bytes.Repeat([]byte{byte(i)}, size), i%2 == 1)
			}
			log.Complete()
		}()
		for offset := int64(0); offset < writes*size; {
			synctest.Wait()
			excerpt := read(t, log, &pb.OutputQuery{Offset: offset, HeadBytes: 10000, WaitBeyond: &offset, Lossless: true})
			stderr, switches := excerpt.StartsInStderr, excerpt.Switches
			for _, got := range excerpt.Spans[0].Data {
				if len(switches) > 0 && switches[0] == offset {
					stderr, switches = !stderr, switches[1:]
				}
				if got != byte(offset/size) || stderr != (offset/size%2 == 1) {
					t.Fatalf("byte %d is %d, stderr %v", offset, got, stderr)
				}
				offset++
			}
		}
		if len(log.index.Switches) > maxSwitches {
			t.Errorf("%d switches are kept", len(log.index.Switches))
		}
		if _, err := log.Read(t.Context(), &pb.OutputQuery{Offset: MinStorage, HeadBytes: 1, Lossless: true}); !errors.Is(err, ErrDropped) {
			t.Errorf("a late reader got %v", err)
		}
	})
}

func TestFailedOverwriteCountsAsDropped(t *testing.T) {
	storage := &memory{limit: MinStorage}
	log := New(storage)
	log.Append(make([]byte, 2*MinStorage), false)
	storage.broken = true
	log.Append([]byte("gone"), false)
	storage.broken = false
	log.Append([]byte("kept"), false)
	if spans := read(t, log, &pb.OutputQuery{TailBytes: 100}).Spans; len(spans) != 1 || string(spans[0].Data) != "kept" {
		t.Errorf("the tail is %v", spans)
	}
}

func TestMarksStayBounded(t *testing.T) {
	log := New(&memory{limit: 4 * MinStorage})
	for range 1000 {
		log.Append(make([]byte, markEvery), false)
	}
	if marks := len(log.index.Marks); marks > 10 {
		t.Errorf("%d marks", marks)
	}
}

// A capture comes from a host, which the gateway does not trust.
func FuzzCapture(f *testing.F) {
	f.Add([]byte("a\nb\nc"), int64(90), int64(9), int64(2), int64(3), int64(87), int64(2), int64(1))
	f.Add([]byte("a\n"), int64(1)<<60, int64(1)<<59, int64(1), int64(1), int64(5), int64(1)<<58, int64(3))
	f.Fuzz(func(t *testing.T, data []byte, total, newlines, head, ring, origin, mark, line int64) {
		index := &pb.OutputIndex{Total: total, Newlines: newlines, Head: head, Ring: ring, Origin: origin, Marks: []*pb.OutputIndex_Mark{{Offset: mark, Newlines: line}}}
		log, err := OpenCapture(&pb.Capture{Index: index, Data: data})
		if err != nil {
			return
		}
		for _, query := range []*pb.OutputQuery{{Offset: mark}, {FirstLine: &line, LineCount: new(int64(2))}, {LastLines: &line}} {
			query.HeadBytes, query.TailBytes = 1000, 1000
			excerpt, _ := log.Read(t.Context(), query)
			for _, span := range excerpt.GetSpans() {
				if len(span.Data) > len(data) {
					t.Errorf("read %d bytes out of %d", len(span.Data), len(data))
				}
			}
		}
	})
}
