package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
	"github.com/isobar-k8s/isobar/fake/aws/internal/sts"
)

const maxSkew = 15 * time.Minute

// authorization is the header of a request signed with Signature Version 4.
type authorization struct {
	accessKey, region, service string
	signedHeaders              []string
	signature                  string
}

// parseAuthorization gives the zero value for a header in any other form.
func parseAuthorization(header string) authorization {
	list, isV4 := strings.CutPrefix(header, "AWS4-HMAC-SHA256 ")
	parts := map[string]string{}
	for part := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		parts[name] = value
	}
	scope := strings.Split(parts["Credential"], "/")
	if !isV4 || len(scope) != 5 {
		return authorization{}
	}
	return authorization{
		accessKey: scope[0], region: scope[2], service: scope[3],
		signedHeaders: strings.Split(parts["SignedHeaders"], ";"), signature: parts["Signature"],
	}
}

func (g *Gateway) authenticate(r *http.Request, body []byte, auth authorization, codes query.Codes) (*sts.Session, error) {
	if auth.accessKey == "" {
		return nil, query.Errorf(codes.Unsigned, "The request is not signed with Signature Version 4")
	}
	session, known := g.keys.Session(auth.accessKey)
	if !known {
		return nil, query.Errorf(codes.UnknownKey, "The access key was not made for this simulated cloud")
	}
	if auth.region != g.account.Region {
		return nil, query.Errorf(codes.BadSignature, "Credential should be scoped to the region %s, not '%s'", g.account.Region, auth.region)
	}
	// Clients sign with the wall clock, however far the simulated one has jumped.
	signed, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if err != nil || time.Since(signed).Abs() > maxSkew {
		return nil, query.Errorf(codes.Expired, "X-Amz-Date is missing, or more than %v from now", maxSkew)
	}
	want, err := g.sign(r, body, auth, session, signed)
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare([]byte(want), []byte(auth.signature)) != 1 {
		return nil, query.Errorf(codes.BadSignature, "The signature does not match: check the secret key and the session token")
	}
	return session, nil
}

// sign signs the same parts of the request as its client did.
func (g *Gateway) sign(r *http.Request, body []byte, auth authorization, session *sts.Session, at time.Time) (string, error) {
	target := *r.URL
	replica := &http.Request{Method: r.Method, URL: &target, Host: r.Host, Header: http.Header{}}
	for _, name := range auth.signedHeaders {
		if name == "content-length" {
			replica.ContentLength = r.ContentLength
		} else if values := r.Header.Values(name); values != nil {
			replica.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	hash := sha256.Sum256(body)
	if err := g.signer.SignHTTP(r.Context(), session.Credentials, replica, hex.EncodeToString(hash[:]), auth.service, auth.region, at); err != nil {
		return "", fmt.Errorf("check the signature: %w", err)
	}
	_, signature, _ := strings.Cut(replica.Header.Get("Authorization"), "Signature=")
	return signature, nil
}
