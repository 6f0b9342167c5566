package install

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// authority is a user's own CA.
type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	pem  []byte
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func newAuthority() authority {
	key := newKey()
	cert := must(certutil.NewSelfSignedCACert(certutil.Config{CommonName: "the user's CA"}, key))
	return authority{cert, key, must(certutil.EncodeCertificates(cert))}
}

// issue returns the data of a TLS Secret.
func (a authority) issue(host string) map[string][]byte {
	key := newKey()
	der := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "webhook"}, DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour),
	}, a.cert, key.Public(), a.key))
	return keyPair(must(x509.ParseCertificate(der)), key)
}

func keyPair(cert *x509.Certificate, key *ecdsa.PrivateKey) map[string][]byte {
	return map[string][]byte{
		corev1.TLSCertKey:       must(certutil.EncodeCertificates(cert)),
		corev1.TLSPrivateKeyKey: must(keyutil.MarshalPrivateKeyToPEM(key)),
	}
}
