package console

import (
	"context"
	"io"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/approver/webreply"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/strictjson"
)

// done is the answer of an action that has nothing to tell.
type done struct{}

// answer makes a route of a function that returns JSON.
func answer[Out any](handle func(context.Context, call) (Out, error)) handler {
	return func(ctx context.Context, c call) error {
		out, err := handle(ctx, c)
		if err != nil {
			return err
		}
		return webreply.OK(c.w, out)
	}
}

// act is answer for a function that also takes JSON.
func act[In, Out any](handle func(context.Context, call, In) (Out, error)) handler {
	return answer(func(ctx context.Context, c call) (out Out, err error) {
		var in In
		body, err := io.ReadAll(c.r.Body)
		if err == nil {
			err = strictjson.DecodeArgs(body, &in)
		}
		if err != nil {
			return out, rpc.Invalid("the request's body: %v", err)
		}
		return handle(ctx, c, in)
	})
}

// download sends what write writes as a file. An error after its start breaks the connection, so that a part can't pass for the whole.
func (c call) download(kind string, write func(io.Writer) error) error {
	c.w.Header().Set("Content-Type", kind)
	c.w.Header().Set("Content-Disposition", "attachment")
	file := &noting{Writer: c.w}
	err := write(file)
	if err != nil && file.written {
		panic(http.ErrAbortHandler)
	}
	return err
}

type noting struct {
	io.Writer
	written bool
}

func (n *noting) Write(data []byte) (int, error) {
	n.written = true
	return n.Writer.Write(data)
}

// moment returns the zero time for an absent one, which JSON then leaves out.
func moment(at *timestamppb.Timestamp) time.Time {
	if at == nil {
		return time.Time{}
	}
	return at.AsTime().Truncate(time.Millisecond)
}

// page is a part of a list. With a cursor there may be more.
type page[Row any] struct {
	Rows       []Row     `json:"rows"`
	Cursor     string    `json:"cursor,omitempty"`
	SearchedTo time.Time `json:"searchedTo,omitzero"`
}

// each converts a list, and never returns nil, which JSON would make null.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
