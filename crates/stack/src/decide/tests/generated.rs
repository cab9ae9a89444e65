//! What must hold after any history.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

#[derive(Clone, Debug)]
enum Change {
    Shows(&'static str, Option<&'static str>),
    Nothing,
    Edit(&'static str),
    Retry,
    Delete,
    Answer(Reply),
    Wait(u64),
}

fn change() -> impl Strategy<Value = Change> {
    let replies = vec![
        Reply::Accepted { stack_id: None },
        Reply::Refused("no".into()),
        Reply::NotNow,
    ];
    let owners = vec![Some("me"), Some("me"), Some("stranger"), None];
    prop_oneof![
        4 => (select(every_status()), select(owners)).prop_map(|(status, owner)| Change::Shows(status, owner)),
        2 => select(vec!["a", "b"]).prop_map(Change::Edit),
        4 => select(replies).prop_map(Change::Answer),
        2 => (0..400u64).prop_map(Change::Wait),
        2 => select(vec![Change::Nothing, Change::Nothing, Change::Retry, Change::Delete]),
    ]
}

impl Case {
    fn apply(&mut self, change: Change, has_sent: bool) {
        match change {
            Change::Shows(status, owner) => {
                let mut found = stack(status);
                match owner {
                    Some(owner) => drop(found.tags.insert(OWNED_BY.into(), owner.into())),
                    None => found.tags.clear(),
                }
                self.found = Some(found);
            }
            Change::Nothing => self.found = None,
            Change::Edit(inputs) => self.inputs = Ok(inputs),
            Change::Retry => self.annotations.retry.push('+'),
            Change::Delete => self.deleted = self.deleted.or(Some(self.now)),
            Change::Answer(reply) if has_sent => self.answer(reply),
            Change::Answer(_) => {}
            Change::Wait(seconds) => self.wait(seconds),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

    #[test]
    fn no_history_leads_to_a_wrong_write_or_a_leak(history in prop::collection::vec(change(), 1..30), dry_run in prop::bool::weighted(0.1)) {
        let (mut case, mut has_sent) = (Case::new(), false);
        case.settings.dry_run = dry_run;
        for change in history {
            case.apply(change, has_sent);
            let (step, _) = case.decide();
            let is_ours = case.found.as_ref().is_some_and(|it| it.tags.get(OWNED_BY).is_some_and(|it| it == "me"));
            let has_failed = case.found.as_ref().is_some_and(|it| matches!(it.phase(), Phase::CreateRolledBack | Phase::CreateFailed));
            has_sent = matches!(step, Step::Send(_));
            match &step {
                Step::Send(Call::Create) => prop_assert!(case.found.is_none() && case.deleted.is_none()),
                Step::Send(Call::Delete { .. }) => prop_assert!(is_ours && (case.deleted.is_some() || has_failed)),
                Step::Send(_) => prop_assert!(is_ours && case.deleted.is_none()),
                Step::Release => prop_assert!(!is_ours && case.deleted.is_some()),
                _ => {}
            }
            if let Step::Send(call) = &step {
                let attempt = if call.is_cleanup() { &case.status.cleanup } else { &case.status.attempt };
                prop_assert!(!dry_run && attempt.as_ref().is_some_and(|it| it.outcome == Outcome::Pending));
            }
            // Deciding again changes nothing, or a settled Stack would be written to.
            let mut again = case.clone();
            prop_assert_eq!(again.decide().0, step);
            prop_assert_eq!(&again.status, &case.status);
        }
    }
}
