package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Meta is an object's metadata.
type Meta struct {
	Name              string            `json:"name,omitzero"`
	GenerateName      string            `json:"generateName,omitzero"`
	Namespace         string            `json:"namespace,omitzero"`
	UID               string            `json:"uid,omitzero"`
	ResourceVersion   string            `json:"resourceVersion,omitzero"`
	CreationTimestamp time.Time         `json:"creationTimestamp,omitzero"`
	DeletionTimestamp time.Time         `json:"deletionTimestamp,omitzero"`
	Labels            map[string]string `json:"labels,omitzero"`
	Annotations       map[string]string `json:"annotations,omitzero"`
	OwnerReferences   []Owner           `json:"ownerReferences,omitzero"`
}

// Owner is an object whose deletion deletes another.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Secret is a v1 Secret.
type Secret struct {
	Meta Meta              `json:"metadata"`
	Type string            `json:"type,omitzero"`
	Data map[string][]byte `json:"data"`
}

// ConfigMap is a v1 ConfigMap.
type ConfigMap struct {
	Meta Meta              `json:"metadata"`
	Data map[string]string `json:"data"`
}

// Resource is a collection of objects. T needs no kind or apiVersion, which follow from the path.
type Resource[T any] struct {
	Client *Client
	// Path is that of the collection, such as /apis/authentication.k8s.io/v1/tokenreviews.
	Path string
}

// Core returns a collection of the core group, such as "pods", in a namespace.
func (c *Client) Core[T any](namespace, plural string) Resource[T] {
	return Resource[T]{c, "/api/v1/namespaces/" + url.PathEscape(namespace) + "/" + plural}
}

func (r Resource[T]) named(name string) string { return r.Path + "/" + url.PathEscape(name) }

// Get reads an object.
func (r Resource[T]) Get(ctx context.Context, name string) (*T, error) {
	return r.Client.call[T](ctx, http.MethodGet, r.named(name), nil)
}

// Create makes an object, and returns it as stored.
func (r Resource[T]) Create(ctx context.Context, object *T) (*T, error) {
	return r.Client.call[T](ctx, http.MethodPost, r.Path, object)
}

// Patch applies a JSON merge patch, which leaves alone the fields that T lacks. With a
// metadata.resourceVersion in it, it fails with 409 if the object has changed.
func (r Resource[T]) Patch(ctx context.Context, name string, patch any) (*T, error) {
	return r.Client.call[T](ctx, http.MethodPatch, r.named(name), patch)
}

// DeleteOptions may be left empty.
type DeleteOptions struct {
	GracePeriodSeconds *int64        `json:"gracePeriodSeconds,omitzero"`
	Preconditions      Preconditions `json:"preconditions,omitzero"`
}

// Preconditions make a deletion fail with 409 if the object is another by now.
type Preconditions struct {
	UID             string `json:"uid,omitzero"`
	ResourceVersion string `json:"resourceVersion,omitzero"`
}

// Delete asks for an object's removal. One that is gone already is no error.
func (r Resource[T]) Delete(ctx context.Context, name string, options DeleteOptions) error {
	if _, err := r.Client.call[struct{}](ctx, http.MethodDelete, r.named(name), options); Code(err) != http.StatusNotFound {
		return err
	}
	return nil
}

// Selector narrows a list or a watch, in the API's own syntax.
type Selector struct{ Labels, Fields string }

func (s Selector) query() url.Values {
	return url.Values{"labelSelector": {s.Labels}, "fieldSelector": {s.Fields}}
}

// List is the objects of a moment, from whose Meta.ResourceVersion a watch can go on.
type List[T any] struct {
	Meta  Meta `json:"metadata"`
	Items []T  `json:"items"`
}

// List reads the objects that match.
func (r Resource[T]) List(ctx context.Context, selector Selector) (*List[T], error) {
	return r.Client.call[List[T]](ctx, http.MethodGet, r.Path+"?"+selector.query().Encode(), nil)
}

// Change is what has happened to a watched object.
type Change string

// The changes.
const (
	Added    Change = "ADDED"
	Modified Change = "MODIFIED"
	Deleted  Change = "DELETED"
)

// Watch passes on the changes since a version; with none, it begins with all that exist, as added. It returns
// nil once handle returns false. The server ends every watch in time, which gives io.EOF: list and watch again.
func (r Resource[T]) Watch(ctx context.Context, selector Selector, since string, handle func(Change, *T) bool) error {
	query := selector.query()
	query.Set("watch", "true")
	query.Set("resourceVersion", since)
	stream, err := r.Client.send(ctx, http.MethodGet, r.Path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event struct {
			Type   Change          `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := events.Decode(&event); errors.Is(err, io.ErrUnexpectedEOF) {
			return io.EOF
		} else if err != nil {
			return err
		}
		if event.Type == "ERROR" {
			refusal := &Error{}
			return errors.Join(refusal, json.Unmarshal(event.Object, refusal))
		}
		object := new(T)
		if err := json.Unmarshal(event.Object, object); err != nil || !handle(event.Type, object) {
			return err
		}
	}
}
