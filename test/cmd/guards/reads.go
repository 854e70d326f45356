package main

import "path"

// unit is a guard in a file under pkg, which a test of its own package must notice.
func unit(name, file, text, without, test string) guard {
	return guard{name, "pkg/" + file, text, without, tests{suite{pkg: "./pkg/" + path.Dir(file)}, "^" + test + "$"}}
}

// rebase makes a write unconditional, as a retry on conflicts would.
const rebase = `; if live, _ := l.Live(ctx, intent.Name); live != nil { next.ObjectMeta = live.ObjectMeta }`

// readGuards are in the packages through which the loops read, write and call.
var readGuards = []guard{
	unit("cluster: a bare 404", "cluster/reader.go", ` && !apierrors.IsUnexpectedServerError(err)`, ``, "TestOnlyTheAPIServersOwnNotFoundMeansAbsent"),
	unit("cluster: a failed read", "cluster/reader.go", `case Absent(err):`, `case true:`, "TestFailedReadIsNoAbsence"),
	unit("cluster: a failed listing", "cluster/census.go", `return Findings{}, mine.err`, `return Findings{}, nil`, "TestFailedListingAnswersNothing"),
	unit("cluster: a failed listing of classes", "cluster/census.go", `&classes); err != nil`, `&classes); false && err != nil`, "TestFailedReadIsNoAbsence"),
	unit("cluster: a listing starts after the question", "cluster/census.go", `close(current.done)`,
		`close(current.done); if late := c.next; late != nil { c.next, late.findings = nil, make([]Findings, len(late.questions)); close(late.done) }`,
		"TestQuestionsShareOnlyAListingThatStartsAfterThem"),
	unit("cluster: every page of a listing", "cluster/pages.go", `token = page.GetContinue(); token == ""`, `token = page.GetContinue(); true`, "TestEveryPVOfAVolumeIsFound"),
	unit("cluster: a listing has other spellings", "cluster/census.go", `id.Same(question.Volume)`, `id == question.Volume`, "TestEveryPVOfAVolumeIsFound"),
	unit("cluster: a namesake made by hand", "cluster/census.go", `!r.dynamic(pv) || `, ``, "TestNamesakes"),
	unit("cluster: a namesake by its claim", "cluster/census.go", `ref != nil && `, `false && `, "TestNamesakes"),
	unit("cluster: a cache starts from the latest state", "cluster/informer.go", `{Limit: pageSize}`, `{Limit: pageSize, ResourceVersion: "0"}`, "TestListIsPagedAndKeepsOnlyOurs"),
	unit("cluster: a cache has every page", "cluster/informer.go", `options.Continue == ""`, `true`, "TestListIsPagedAndKeepsOnlyOurs"),
	unit("cluster: a cache has another provisioner's PVs", "cluster/trim.go", `driver != settings.Driver.Name && `, `driver != settings.Driver.Name || `, "TestEveryPVOfAVolumeIsFound"),
	unit("cluster: a cache has in-tree PVs", "cluster/trim.go", `return true // Translating`, `return false // Translating`, "TestEveryPVOfAVolumeIsFound"),
	unit("cluster: attached", "cluster/reader.go", `len(r.attachments.By(byVolume, pv)) > 0`, `false`, "TestAttached"),
	unit("cluster: a rival's PV", "cluster/reader.go", `made.After(until)`, `false`, "TestRivalUntil"),
	unit("cluster: a rival's PV of the same second", "cluster/reader.go", `.Add(time.Second)`, `.Time`, "TestRivalUntil"),
	unit("cluster: a rival's PV that we patched", "cluster/facts.go", `entry.FieldsV1 == nil ||`, `true ||`, "TestRivalUntil"),

	unit("request: an in-tree PV has a handle", "request/migration.go", `!translator.IsPVMigratable(pv)`, `true`, "TestInTreeVolumeMatchesItsIntent"),
	unit("request: an in-tree handle is not whole", "request/identity.go", `id.InTree || other.InTree`, `false`, "TestSameVolume"),
	unit("request: a place that is not given", "request/identity.go", `known(ours[i]) && known(theirs[i]) && `, ``, "TestSameVolume"),
	unit("request: spellings of a GCE disk", "request/identity.go", `return parts[5]`, `return handle`, "TestHandleKey"),
	unit("request: spellings of an Azure disk", "request/identity.go", `return strings.ToLower(handle)`, `return handle`, "TestHandleKey"),
	unit("request: spellings of an Azure share", "request/identity.go", `return strings.ToLower(parts[2])`, `return handle`, "TestSameVolume"),
	unit("request: spellings of an EBS volume", "request/identity.go", `(handle); err == nil`, `(handle); false && err == nil`, "TestHandleKey"),
	unit("request: a PV in another zone", "request/result.go", `first[key] != value`, `false && first[key] != value`, "TestAccounts"),
	unit("request: a PV of another provisioner", "request/result.go", `ours && ref != nil`, `ref != nil`, "TestAccounts"),
	unit("request: a PV of another request", "request/result.go", ` && ref.ResourceVersion == spec.Template.ClaimResourceVersion`, ``, "TestAccounts"),

	unit("ledger: the version of a write", "ledger/ledger.go", `next.Spec = *spec`, `next.Spec = *spec`+rebase, "TestOnlyTheVersionThatWasDecidedOnIsActedOn"),
	unit("ledger: the version of a report", "ledger/ledger.go", `next.Status = *status`, `next.Status = *status`+rebase, "TestOnlyTheVersionThatWasDecidedOnIsActedOn"),
	unit("ledger: the version of a deletion", "ledger/ledger.go", `, ResourceVersion: &intent.ResourceVersion`, ``, "TestOnlyTheVersionThatWasDecidedOnIsActedOn"),
	unit("ledger: the UID of a deletion", "ledger/ledger.go", `UID: &intent.UID, `, ``, "TestNamesakeOfTheSameVersionIsNotDeleted"),
	unit("ledger: changed", "ledger/ledger.go", ` || live.ResourceVersion != intent.ResourceVersion`, ``, "TestOnlyTheVersionThatWasDecidedOnIsActedOn"),
	unit("ledger: gone", "ledger/ledger.go", `live == nil ||`, `live != nil &&`, "TestOnlyTheVersionThatWasDecidedOnIsActedOn"),
	unit("ledger: other spellings", "ledger/ledger.go", `spellings[intent.Spec.VolumeHandle] = true`, `_ = intent`, "TestOtherSpellingsOfAHandleAreReadPastTheCache"),
	unit("ledger: a missing CRD", "ledger/ledger.go", `case cluster.Absent(err):`, `case apierrors.IsNotFound(err):`, "TestMissingCRDIsAFailureAndNoAbsence"),
	unit("ledger: a failed listing", "ledger/ledger.go", `explain("listing intents by "+field, err)`, `nil`, "TestMissingCRDIsAFailureAndNoAbsence"),

	unit("driver: the lease", "driver/client.go", `c.permit(); err != nil`, `c.permit(); false && err != nil`, "TestGuardStopsCallsThatChangeVolumes"),
	unit("driver: one call for a name", "driver/client.go", `struct{}{}); busy`, `struct{}{}); false && busy`, "TestOneCallAtATimeForAName"),
	unit("election: the renew deadline", "election/election.go", `age >= e.config.RenewDeadline`, `false && age > 0`, "TestCheckFailsAtTheRenewDeadlineAndHealthLater"),
}
