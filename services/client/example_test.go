package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
)

func Example() {
	ctx := context.Background()
	gateway, err := client.Local(ctx, client.Options{Agent: "main"})
	if err != nil {
		log.Print(err)
		return
	}
	defer gateway.Close()

	run, err := gateway.Run(ctx, &pb.ExecRequest{Command: "make test", YieldMs: new(int64(2000))})
	for err == nil && run.Status == pb.RunStatus_RUN_STATUS_RUNNING {
		var poll *pb.PollResponse
		poll, err = gateway.Process.Poll(ctx, &pb.PollRequest{SessionId: run.SessionId, TimeoutMs: new(int64(30000))})
		run = poll.GetRun()
	}
	fmt.Println(run.GetAggregated(), run.GetExitCode(), err)
}

func ExampleClient_Stream() {
	ctx := context.Background()
	gateway, err := client.Local(ctx, client.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	defer gateway.Close()

	run, err := gateway.Stream(ctx, &pb.ExecRequest{Command: "gzip"}, client.Stdio{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	log.Print(run.GetExitReason(), err)
}
