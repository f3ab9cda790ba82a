// Package authn proves who a server is, and finds out who its clients are.
package authn

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// KeysPrefix is where the keys are stored, as a Secret that the API does not serve.
const KeysPrefix = "/isobar"

const (
	keysKey  = KeysPrefix + "/keys"
	caCert   = "ca.crt"
	caKey    = "ca.key"
	tokenKey = "sa.key"
)

// Keys belong to the stored data, so that a CA bundle or a ServiceAccount token stays good across
// restarts and on every replica.
type Keys struct {
	// CABundle is the PEM that verifies the server.
	CABundle []byte

	ca      tls.Certificate
	signing *ecdsa.PrivateKey
}

// LoadKeys reads the keys from a store of Secrets. The first server to ask makes them.
func LoadKeys(ctx context.Context, secrets storage.Interface) (*Keys, error) {
	fresh, err := newKeys()
	if err != nil {
		return nil, fmt.Errorf("making keys: %w", err)
	}
	var stored corev1.Secret
	if err = secrets.Create(ctx, keysKey, fresh, &stored, 0); storage.IsExist(err) {
		err = secrets.Get(ctx, keysKey, storage.GetOptions{}, &stored)
	}
	if err != nil {
		return nil, fmt.Errorf("storing keys: %w", err)
	}
	ca, err := tls.X509KeyPair(stored.Data[caCert], stored.Data[caKey])
	if err != nil {
		return nil, fmt.Errorf("reading the stored CA: %w", err)
	}
	signing, err := x509.ParseECPrivateKey(stored.Data[tokenKey])
	if err != nil {
		return nil, fmt.Errorf("reading the stored token key: %w", err)
	}
	return &Keys{CABundle: stored.Data[caCert], ca: ca, signing: signing}, nil
}

// newKey is elliptic because an RSA key takes longer to make than a server takes to start.
func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func newKeys() (*corev1.Secret, error) {
	authority, err := newKey()
	if err != nil {
		return nil, err
	}
	signing, err := newKey()
	if err != nil {
		return nil, err
	}
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "isobar-ca", NotBefore: time.Now().Add(-time.Hour)}, authority)
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	var errs [3]error
	data[caCert], errs[0] = cert.EncodeCertificates(certificate)
	data[caKey], errs[1] = keyutil.MarshalPrivateKeyToPEM(authority)
	data[tokenKey], errs[2] = x509.MarshalECPrivateKey(signing)
	return &corev1.Secret{Data: data}, errors.Join(errs[:]...)
}

// ServingCertificate makes a certificate for the loopback addresses.
func (k *Keys) ServingCertificate() (tls.Certificate, error) {
	key, err := newKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "isobar"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, k.ca.Leaf, key.Public(), k.ca.PrivateKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
