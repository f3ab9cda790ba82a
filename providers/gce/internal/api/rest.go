package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// request is a call that the SDK cannot make.
type request struct {
	method string
	// link is a partial URL.
	link  string
	query url.Values
	body  []byte
}

// send leaves failed responses to the transport, which turns them into errors.
func (c *Client) send(ctx context.Context, r request, answer any) error {
	target, err := url.Parse(c.endpoint)
	if err != nil {
		return err
	}
	target.Path, target.RawQuery = target.Path+"/compute/v1/"+r.link, r.query.Encode()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(outgoing)
	if err != nil {
		return bare(err)
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(answer); err != nil {
		return fmt.Errorf("read the answer about %s: %w", r.link, err)
	}
	return nil
}

func sendOne[T any](ctx context.Context, c *Client, r request, decode func([]byte) (T, error)) (item T, err error) {
	var answer json.RawMessage
	if err := c.send(ctx, r, &answer); err != nil {
		return item, err
	}
	return decode(answer)
}

// listAll follows a listing to its end. The SDK's iterators will not do: they
// send their requests without the context, so nothing can cancel them.
func listAll[T any](ctx context.Context, c *Client, r request, decode func([]byte) (T, error)) ([]T, error) {
	var items []T
	for {
		var page struct {
			Items         []json.RawMessage `json:"items"`
			NextPageToken string            `json:"nextPageToken"`
		}
		if err := c.send(ctx, r, &page); err != nil {
			return nil, err
		}
		for _, encoded := range page.Items {
			item, err := decode(encoded)
			if err != nil {
				return nil, fmt.Errorf("read an item of %s: %w", r.link, err)
			}
			items = append(items, item)
		}
		if page.NextPageToken == "" {
			return items, nil
		}
		r.query.Set("pageToken", page.NextPageToken)
	}
}

// decodeMessage reads one of the SDK's types as the SDK does.
func decodeMessage[T proto.Message](encoded []byte) (T, error) {
	var none T
	message, _ := none.ProtoReflect().New().Interface().(T)
	return message, protojson.UnmarshalOptions{AllowPartial: true, DiscardUnknown: true}.Unmarshal(encoded, message)
}
