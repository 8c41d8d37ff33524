package postgres

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/sluice/sluice/proxy"
)

const (
	plainSCRAM = "SCRAM-SHA-256"
	boundSCRAM = "SCRAM-SHA-256-PLUS"
)

// prove runs the SCRAM exchange. Its last message is left for the next flush.
func (h *handshake) prove(secret proxy.Secret) (bool, error) {
	if secret.Empty() {
		return true, nil
	}
	// The user's name in the exchange is empty; the start-up message's counts.
	verifier, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return secret.SCRAM(), nil })
	if err != nil {
		return false, err
	}
	mechanisms, conversation := []string{plainSCRAM}, verifier.NewConversation()
	binding, bindable := h.channelBinding()
	if bindable {
		mechanisms, conversation = []string{boundSCRAM, plainSCRAM}, verifier.NewConversationWithChannelBinding(binding)
	}
	var first pgproto3.SASLInitialResponse
	if err := h.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms}, &first); err != nil {
		return false, err
	}
	switch {
	case first.AuthMechanism == boundSCRAM && bindable:
		conversation = verifier.NewConversationWithChannelBindingRequired(binding)
	case first.AuthMechanism != plainSCRAM:
		return false, errProtocol("client selected an invalid SASL authentication mechanism")
	}
	challenge, err := conversation.Step(string(first.Data))
	if err != nil {
		return false, errProtocol("malformed SCRAM message")
	}
	var proof pgproto3.SASLResponse
	if err := h.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &proof); err != nil {
		return false, err
	}
	signature, _ := conversation.Step(string(proof.Data)) // after an error it is not valid
	if conversation.Valid() {
		h.out.encode(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	}
	return conversation.Valid(), nil
}

// channelBinding ties the exchange to the certificate that the client saw. An
// Ed25519 certificate has no hash to do that with.
func (h *handshake) channelBinding() (scram.ChannelBinding, bool) {
	if h.certificate == nil || h.certificate.Leaf == nil {
		return scram.ChannelBinding{}, false
	}
	// The library reads the peer's certificate, as a client would.
	binding, err := scram.NewTLSServerEndpointBinding(&tls.ConnectionState{
		PeerCertificates: []*x509.Certificate{h.certificate.Leaf},
	})
	return binding, err == nil
}

// ask sends a challenge and reads the answer.
func (h *handshake) ask(challenge, answer pgproto3.Message) error {
	h.out.encode(challenge)
	if err := h.flush(); err != nil {
		return err
	}
	kind, size, err := h.in.header()
	if err != nil {
		return err
	}
	if kind != msgPassword || size > maxBeforeLogin {
		return errProtocol("expected a SASL response of %d bytes at most", maxBeforeLogin)
	}
	m, err := h.in.Take(size)
	if err != nil {
		return err
	}
	return decode(m, answer)
}
