// Package email is the action that sends a message over SMTP.
//
// The session is encrypted and the server's certificate is verified unless the connection disables that. No
// value can inject a header or a recipient.
package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/mail"
	"os"
	"strings"

	gomail "github.com/wneessen/go-mail"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// Action returns the `email` action.
func Action() *action.Action {
	return &action.Action{
		Keys: []action.Key{
			{Name: "email", Type: ir.StringType, Required: true, Doc: "Sends this text as an email, over SMTP with TLS."},
			{
				Name: "to", Type: ir.ListOf(ir.StringType), Form: action.Words, Required: true,
				Doc: "An address, or a list of them. Each may have a name, as in `Ops <ops@example.com>`.",
			},
			{Name: "cc", Type: ir.ListOf(ir.StringType), Form: action.Words, Doc: "Further recipients, like `to`."},
			{Name: "bcc", Type: ir.ListOf(ir.StringType), Form: action.Words, Doc: "Recipients whom the others do not see."},
			{Name: "html", Type: ir.BoolType, Default: false, Doc: "Sends the text as HTML. Its interpolations are not escaped."},
			{Name: "subject", Type: ir.StringType, Required: true, Doc: "The subject, on one line."},
			{Name: "attach", Type: ir.ListOf(ir.StringType), Form: action.Words, Doc: "A file to attach, or a list of them."},
			{
				Name: "conn", Type: ir.StringType, Form: action.Connection, Required: true,
				Doc: "The SMTP server's connection. Its `from_email` is the sender, or else its login.",
			},
		},
		NoOutput: true,
		Check:    checkKeys,
		Run:      runTask,
	}
}

func checkKeys(use action.CallSite) []action.Problem {
	problems := use.CheckConn("conn")
	for _, key := range []string{"to", "cc", "bcc"} {
		if recipients := use.Keys[key]; recipients != nil {
			problems = append(problems, checkAddresses(recipients)...)
		}
	}
	if subject := use.Keys["subject"]; strings.ContainsAny(strings.Join(subject.Text, ""), "\r\n") {
		problems = append(problems, action.Problem{Code: "bad-value", Operand: subject, Message: multilineSubjectMessage})
	}
	return problems
}

const multilineSubjectMessage = "the subject contains a line break, which would start another header"

// checkAddresses validates the recipients that are compile-time constants.
func checkAddresses(recipients *action.Operand) (problems []action.Problem) {
	for _, elem := range recipients.Elems {
		problems = append(problems, checkAddresses(elem)...)
	}
	if recipients.Value == nil || recipients.Elems != nil {
		return problems
	}
	addresses, _ := action.ToArguments(recipients.Value) // The compiler reports values that cannot be converted to text.
	for _, text := range addresses {
		if _, err := parseAddress(text); err != nil {
			problems = append(problems, action.Problem{Code: "email-address", Operand: recipients, Message: err.Error()})
		}
	}
	return problems
}

func parseAddress(text string) (*mail.Address, error) {
	address, err := mail.ParseAddress(text)
	if err != nil || strings.ContainsAny(text, "\r\n") {
		return nil, fmt.Errorf("%q is not one email address; give several as a list", text)
	}
	return address, nil
}

func runTask(ctx context.Context, try *action.Try) (value.Value, error) {
	c, err := try.Conn("conn")
	if err != nil {
		return nil, err
	}
	message, err := composeMessage(try, c)
	if err != nil {
		return nil, err
	}
	if err := sendMessage(ctx, try, c, message); err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("cannot send through %q: %w", try.String("conn"), err))
	}
	fmt.Fprintf(try.Log, "sent to %s\n", strings.Join(try.Words("to"), ", "))
	return nil, nil
}

func composeMessage(try *action.Try, c *conn.Connection) (*gomail.Msg, error) {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	from, err := parseAddress(cmp.Or(c.Extra.Text("from_email"), c.Login))
	if err != nil {
		return nil, fmt.Errorf("the connection %q needs the sender's address as its from_email", try.String("conn"))
	}
	message.FromMailAddress(from)
	if len(try.Words("to")) == 0 {
		return nil, errors.New("`to` is empty")
	}
	for key, addRecipient := range map[string]func(*mail.Address){"to": message.AddToMailAddress, "cc": message.AddCcMailAddress, "bcc": message.AddBccMailAddress} {
		for _, text := range try.Words(key) {
			recipient, err := parseAddress(text)
			if err != nil {
				return nil, err
			}
			addRecipient(recipient)
		}
	}
	if strings.ContainsAny(try.String("subject"), "\r\n") {
		return nil, errors.New(multilineSubjectMessage)
	}
	message.Subject(try.String("subject"))
	contentType := gomail.TypeTextPlain
	if try.Bool("html") {
		contentType = gomail.TypeTextHTML
	}
	message.SetBodyString(contentType, try.String("email"))
	for _, name := range try.Words("attach") {
		// go-mail silently omits an attachment that does not exist.
		if info, err := os.Stat(try.Path(name)); err != nil {
			return nil, fmt.Errorf("cannot attach %s: %w", name, errors.Unwrap(err))
		} else if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("cannot attach %s: it is not a file", name)
		}
		message.AttachFile(try.Path(name))
	}
	return message, nil
}
