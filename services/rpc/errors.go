package rpc

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Invalid is the error for a request that is wrong in itself.
func Invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// Denied is the error for a request that policy forbids.
func Denied(format string, args ...any) error {
	return status.Errorf(codes.PermissionDenied, format, args...)
}

// Unavailable is the error for a request that may work later.
func Unavailable(format string, args ...any) error {
	return answered(status.Newf(codes.Unavailable, format, args...))
}

// answered marks a status as a service's answer, since gRPC reports a broken
// connection with the same code.
func answered(answer *status.Status) error {
	if marked, err := answer.WithDetails(&pb.Failure{Code: uint32(answer.Code())}); err == nil {
		answer = marked
	}
	return answer.Err()
}

// IsDisconnect reports whether a call failed for want of a connection, and so may or may not have had its effect.
func IsDisconnect(err error) bool {
	failure := status.Convert(err)
	return failure.Code() == codes.Unavailable && len(failure.Proto().GetDetails()) == 0
}

// Conflict is the error for a request that does not fit the present state.
func Conflict(format string, args ...any) error {
	return status.Errorf(codes.FailedPrecondition, format, args...)
}

// TooLarge is the error for something over the size that a key under `limits` sets.
func TooLarge(what, key string, limit int) error {
	return status.Errorf(codes.OutOfRange, "%s is larger than limits.%s (%d bytes)", what, key, limit)
}

// ToFailure puts an error into a message.
func ToFailure(err error) *pb.Failure {
	known := status.Convert(err)
	return &pb.Failure{Code: uint32(known.Code()), Message: Text(known.Message())}
}

// FromFailure is the reverse of ToFailure. It never returns nil.
func FromFailure(failure *pb.Failure) error {
	return answered(status.New(max(codes.Code(failure.GetCode()), codes.Canceled), failure.GetMessage()))
}

// Text makes bytes fit for a protobuf string, in which invalid UTF-8 fails the whole call.
func Text[T string | []byte](raw T) string {
	return strings.ToValidUTF8(string(raw), "\uFFFD")
}
