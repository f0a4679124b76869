package diag

import "github.com/pipeline/pipeline/sdk/proto/pluginpb"

// Proto returns the list's wire form.
func (l List) Proto() []*pluginpb.Diagnostic {
	// Protobuf refuses a whole message over one string that is not UTF-8, and names come from files.
	valid := func(s string) string { return string([]rune(s)) }
	out := make([]*pluginpb.Diagnostic, len(l))
	for i, d := range l {
		out[i] = &pluginpb.Diagnostic{
			Severity: pluginpb.Diagnostic_Severity(d.Severity), Code: d.Code, Message: valid(d.Message), Hint: valid(d.Hint),
			File: valid(d.File), Line: int32(d.Line), Column: int32(d.Column), Item: valid(d.Item),
		}
	}
	return out
}

// FromProto reads diagnostics in their wire form.
func FromProto(protos []*pluginpb.Diagnostic) List {
	var l List
	for _, p := range protos {
		l = append(l, Diagnostic{
			Severity: Severity(p.GetSeverity()), Code: p.GetCode(), Message: p.GetMessage(), Hint: p.GetHint(),
			Place: Place{File: p.GetFile(), Line: int(p.GetLine()), Column: int(p.GetColumn()), Item: p.GetItem()},
		})
	}
	return l
}
