// Package rpc makes typed JSON calls over HTTP, guarded by a bearer token. It
// carries the fake cloud's API and the command line's control of a cluster.
package rpc

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// MaxRequestBytes limits a request's body.
const MaxRequestBytes = 8 << 20

// Method names a call and fixes its types.
type Method[In, Out any] string

// None is the input or output of a call that has none.
type None struct{}

// Error is a call's failure as the server reported it.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

// Error implements error.
func (e *Error) Error() string {
	if e.Code == "" {
		return e.Message
	}
	return e.Code + ": " + e.Message
}

// Server is an [http.Handler] for a set of methods.
type Server struct {
	token   string
	methods map[string]http.HandlerFunc
}

// NewServer returns a server that answers only requests that bear the token.
func NewServer(token string) *Server {
	return &Server{token: token, methods: map[string]http.HandlerFunc{}}
}

// Handle adds the method to a server. An error that is no [*Error] becomes one
// with status 400.
func (m Method[In, Out]) Handle(server *Server, serve func(context.Context, In) (Out, error)) {
	server.methods["/"+string(m)] = func(w http.ResponseWriter, r *http.Request) {
		var in In
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxRequestBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil {
			fail(w, &Error{Status: http.StatusBadRequest, Code: "Malformed", Message: err.Error()})
			return
		}
		out, err := serve(r.Context(), in)
		if err != nil {
			fail(w, err)
			return
		}
		reply(w, http.StatusOK, out)
	}
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve, known := s.methods[r.URL.Path]
	switch {
	case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1:
		fail(w, &Error{Status: http.StatusUnauthorized, Code: "Unauthorized", Message: "the request lacks this run's token"})
	case !known || r.Method != http.MethodPost:
		fail(w, &Error{Status: http.StatusNotFound, Code: "UnknownCall", Message: "no call " + r.Method + " " + r.URL.Path})
	default:
		serve(w, r)
	}
}

func fail(w http.ResponseWriter, err error) {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = &Error{Status: http.StatusBadRequest, Message: err.Error()}
	}
	reply(w, failure.Status, failure)
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}

// Client says where calls go.
type Client struct {
	URL   string
	Token string
	HTTP  *http.Client
}

// Call makes the call. If the server refuses it, the error is an [*Error].
func (m Method[In, Out]) Call(ctx context.Context, client Client, in In) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, fmt.Errorf("encode the request: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, client.URL+"/"+string(m), bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	request.Header.Set("Authorization", "Bearer "+client.Token)
	response, err := client.HTTP.Do(request)
	if err != nil {
		return out, err
	}
	defer func() { _ = response.Body.Close() }()
	decoder := json.NewDecoder(response.Body)
	if response.StatusCode != http.StatusOK {
		failure := &Error{Status: response.StatusCode, Message: response.Status}
		_ = decoder.Decode(failure) // The status line will do if there is no body.
		return out, failure
	}
	if err := decoder.Decode(&out); err != nil {
		return out, fmt.Errorf("read the reply: %w", err)
	}
	return out, nil
}
