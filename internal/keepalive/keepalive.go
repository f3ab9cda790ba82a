// Package keepalive ties a transport's idle connections to a context.
package keepalive

import (
	"context"
	"net/http"
)

// Until gives a transport that keeps no idle connection once ctx has ended.
func Until(ctx context.Context, transport *http.Transport) http.RoundTripper {
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	return bounded{transport, ctx.Done()}
}

type bounded struct {
	transport *http.Transport
	ended     <-chan struct{}
}

// RoundTrip closes again after a late request, which makes the transport forget the first closing.
func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.transport.RoundTrip(request)
	select {
	case <-b.ended:
		b.transport.CloseIdleConnections()
	default:
	}
	return response, err
}
