package output

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Capture returns a log of at most size bytes with this one's head and tail.
func (l *Log) Capture(size int64) (*pb.Capture, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	excerpt, err := l.read(&pb.OutputQuery{HeadBytes: size / 2, TailBytes: size / 2})
	if err != nil {
		return nil, err
	}
	x := l.index
	index := &pb.OutputIndex{Total: x.Total, Newlines: x.Newlines, OpenLine: x.OpenLine, SwitchesFrom: x.Total}
	spans := slices.Concat(excerpt.Spans, []*pb.Excerpt_Span{{Offset: x.Total}, {Offset: x.Total}})
	head, tail := spans[0].Data, spans[1]
	if int64(len(head)) == x.Total {
		index.Switches, index.SwitchesFrom = slices.Clone(x.Switches), x.SwitchesFrom
		return &pb.Capture{Index: index, Data: head}, nil
	}
	index.Head, index.Origin, index.Ring = int64(len(head)), tail.Offset, max(1, int64(len(tail.Data)))
	index.Marks = []*pb.OutputIndex_Mark{{Offset: index.Head, Newlines: newlinesIn(head)}}
	return &pb.Capture{Index: index, Data: append(head, tail.Data...)}, nil
}

// Whole reports whether a capture has all of a run's output.
func Whole(capture *pb.Capture) bool {
	return capture != nil && capture.GetIndex().GetRing() == 0
}

// OpenCapture returns a capture as a complete log.
func OpenCapture(capture *pb.Capture) (*Log, error) {
	return Open(bytes.NewReader(capture.GetData()), int64(len(capture.GetData())), capture.GetIndex())
}

// Open returns a complete log. The index may come from another machine, so it is checked.
func Open(storage io.ReaderAt, size int64, index *pb.OutputIndex) (*Log, error) {
	x := cmp.Or(index, &pb.OutputIndex{})
	fits := x.Total == size
	if x.Ring != 0 {
		fits = x.Ring > 0 && x.Head >= 0 && x.Head <= x.Origin && x.Origin <= x.Total &&
			x.Head <= size && min(x.Ring, x.Total-x.Origin) <= size-x.Head
	}
	var last int64
	for _, mark := range x.Marks {
		fits = fits && last <= mark.GetOffset() && mark.GetOffset() <= x.Total
		last = mark.GetOffset()
	}
	if !fits || !slices.IsSorted(x.Switches) {
		return nil, errors.New("the output's index does not fit its bytes")
	}
	return &Log{storage: readOnly{storage}, index: x, complete: true}, nil
}

// Scan rebuilds the index of bytes from which nothing was dropped.
func Scan(source io.Reader) (*pb.OutputIndex, error) {
	log, buffer := New(nil), make([]byte, markEvery)
	for {
		read, err := source.Read(buffer)
		log.count(buffer[:read])
		if errors.Is(err, io.EOF) {
			log.index.SwitchesFrom = log.index.Total
			return log.index, nil
		} else if err != nil {
			return nil, err
		}
	}
}

type readOnly struct{ io.ReaderAt }

func (readOnly) WriteAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }
