// Package asciicast writes a terminal's recording in asciinema's format, version 2.
package asciicast

import (
	"errors"
	"fmt"
	"io"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/runview"
)

type header struct {
	Version   int    `json:"version"`
	Width     int32  `json:"width"`
	Height    int32  `json:"height"`
	Timestamp int64  `json:"timestamp"`
	Command   string `json:"command"`
	Title     string `json:"title,omitempty"`
}

// Write copies a stream of HistoryService.GetRecording.
func Write(to io.Writer, recording pb.HistoryService_GetRecordingClient) error {
	for {
		message, err := recording.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		events := message.Events
		if run := message.Run.GetRun(); run != nil && len(events) > 0 {
			size := events[0].GetSize()
			if err := runview.JSONLine(to, header{2, size.GetCols(), size.GetRows(), run.StartedAt.GetSeconds(), run.Command, run.Title}); err != nil {
				return err
			}
			events = events[1:]
		}
		for _, event := range events {
			code, data := "o", event.GetOutput()
			if size := event.GetSize(); size != nil {
				code, data = "r", fmt.Sprintf("%dx%d", size.Cols, size.Rows)
			} else if dropped := event.GetDroppedBytes(); dropped > 0 {
				data = fmt.Sprintf("\r\n[... %d bytes are no longer stored ...]\r\n", dropped)
			}
			if err := runview.JSONLine(to, [3]any{float64(event.At.AsDuration().Milliseconds()) / 1000, code, data}); err != nil {
				return err
			}
		}
	}
}
