package query

import (
	"bytes"
	"encoding/xml"
	"fmt"
)

// Encoder encodes one result after another in the same buffers. The zero value
// is ready for use, and one that has failed is not.
type Encoder struct {
	body bytes.Buffer
	xml  *xml.Encoder
}

// Encode replaces the reply with an action's result.
func (e *Encoder) Encode(dialect Dialect, action, requestID string, result any) error {
	if e.xml == nil {
		e.xml = xml.NewEncoder(&e.body)
	}
	e.body.Reset()
	element := action + "Response"
	if dialect == Standard {
		e.body.WriteString("<" + element + ">")
		element = action + "Result"
	}
	if err := e.xml.EncodeElement(result, xml.StartElement{Name: xml.Name{Local: element}}); err != nil {
		return fmt.Errorf("encode the reply to %s: %w", action, err)
	}
	if dialect == Standard {
		e.body.WriteString("<ResponseMetadata><RequestId>" + requestID + "</RequestId></ResponseMetadata></" + action + "Response>")
	}
	return nil
}

// Reply is valid until the next call of Encode.
func (e *Encoder) Reply() []byte { return e.body.Bytes() }

// Refusal encodes an error.
func (d Dialect) Refusal(requestID string, refusal *Error) ([]byte, error) {
	if d == EC2 {
		return xml.Marshal(struct {
			XMLName   xml.Name `xml:"Response"`
			Error     *Error   `xml:"Errors>Error"`
			RequestID string
		}{Error: refusal, RequestID: requestID})
	}
	party := "Sender"
	if refusal.Status() >= 500 {
		party = "Receiver"
	}
	return xml.Marshal(struct {
		XMLName   xml.Name `xml:"ErrorResponse"`
		Type      string   `xml:"Error>Type"`
		Code      string   `xml:"Error>Code"`
		Message   string   `xml:"Error>Message"`
		RequestID string   `xml:"RequestId"`
	}{Type: party, Code: refusal.Code, Message: refusal.Message, RequestID: requestID})
}
