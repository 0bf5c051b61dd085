// Package companion is the protocol between a node and a program that asks the
// device's owner: lines of JSON on a private socket. It has the companion's end.
package companion

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/rpc"
)

const redialEvery = time.Second

// Socket is where a node listens.
func Socket(dir home.Dir) string { return filepath.Join(dir.Run(), "companion.sock") }

// Write sends one line.
func Write(w io.Writer, message proto.Message) error {
	line, err := protojson.Marshal(message)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// Read takes one line.
func Read(r *bufio.Reader, message proto.Message) error {
	line, err := r.ReadBytes('\n')
	if err != nil {
		return err
	}
	return protojson.Unmarshal(line, message)
}

// Client talks to the node of a home.
type Client struct {
	Home home.Dir

	mu      sync.Mutex
	pending map[string]*pb.Approval
}

// call passes on each reply until the connection ends. A refusal is a gRPC status.
func (c *Client) call(ctx context.Context, call *pb.CompanionCall, handle func(*pb.Approval)) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", Socket(c.Home))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = Write(conn, call) // A node that has refused says why below.
	for lines := bufio.NewReader(conn); ; {
		reply := &pb.CompanionReply{}
		if err := Read(lines, reply); err != nil {
			return err
		} else if reply.Error != "" {
			return rpc.Denied("%s", reply.Error)
		}
		handle(reply.Approval)
	}
}

// Watch passes on each pending request and each end. It waits for a node that is not running, whose requests have ended with it.
func (c *Client) Watch(ctx context.Context, handle func(*pb.Approval)) error {
	pending := map[string]*pb.Approval{}
	c.mu.Lock()
	c.pending = pending
	c.mu.Unlock()
	hear := func(approval *pb.Approval) {
		if approval == nil {
			return
		}
		c.mu.Lock()
		if pending[approval.Id] = approval; approval.Resolution != nil {
			delete(pending, approval.Id)
		}
		c.mu.Unlock()
		handle(approval)
	}
	for {
		if err := c.call(ctx, &pb.CompanionCall{Call: &pb.CompanionCall_Watch{Watch: true}}, hear); status.Code(err) == codes.PermissionDenied {
			return err
		}
		for id, lost := range pending {
			hear(&pb.Approval{Id: id, Subject: lost.Subject, Resolution: &pb.Resolution{Decision: pb.Decision_DECISION_WITHDRAWN}})
		}
		select {
		case <-time.After(redialEvery):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Get returns a request that Watch has passed on, while it is pending.
func (c *Client) Get(_ context.Context, id string) (*pb.Approval, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if approval := c.pending[id]; approval != nil {
		return approval, nil
	}
	return nil, rpc.Conflict("request %s is no longer pending", id)
}

// Answer decides a request, and returns it as decided.
func (c *Client) Answer(ctx context.Context, id string, resolution *pb.Resolution) (decided *pb.Approval, err error) {
	err = c.call(ctx, &pb.CompanionCall{Call: &pb.CompanionCall_Decide{Decide: &pb.DecideRequest{Id: id, Resolution: resolution}}}, func(approval *pb.Approval) { decided = approval })
	switch {
	case decided != nil:
		return decided, nil
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("the node did not answer for request %s", id)
	}
	return nil, err
}
