package rpc

import (
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// HTTPStatus returns the status with which an error is sent over HTTP, and the name of its type.
func HTTPStatus(err error) (code int, kind string) {
	switch status.Code(err) {
	case codes.InvalidArgument:
		return http.StatusBadRequest, "invalid_request"
	case codes.Unauthenticated:
		return http.StatusUnauthorized, "unauthorized"
	case codes.PermissionDenied:
		return http.StatusForbidden, "denied"
	case codes.NotFound:
		return http.StatusNotFound, "not_found"
	case codes.FailedPrecondition:
		return http.StatusConflict, "conflict"
	case codes.OutOfRange:
		return http.StatusRequestEntityTooLarge, "too_large"
	case codes.ResourceExhausted:
		return http.StatusTooManyRequests, "too_many"
	case codes.Unavailable:
		return http.StatusServiceUnavailable, "unavailable"
	}
	return http.StatusInternalServerError, "internal"
}
