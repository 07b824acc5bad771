use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::{Grant, GrantError, Reason, Rule};
use crate::base::paths::within;
use crate::state::review::at_launch;
use crate::testing::{Machine, let_time_pass};

fn reason(refused: Result<Grant, GrantError>) -> Reason {
    match refused {
        Err(GrantError::Refused(refusal)) => refusal.reason,
        Err(other) => panic!("refused for another reason: {other}"),
        Ok(_) => panic!("not refused"),
    }
}

/// Leaves the record that a launch with this grant would leave.
fn record_launch(machine: &Machine, grant: &Grant) {
    let store = machine.store();
    store.set_up(Some(&machine.path("work")), []).unwrap();
    at_launch(
        &store,
        &machine.caller,
        grant.trust.record(),
        &grant.protection.watchlist,
        &[],
    )
    .unwrap();
    let_time_pass();
}

fn protected_paths(grant: &Grant) -> Vec<&Path> {
    grant
        .protection
        .iter()
        .map(|protected| protected.target.path.as_path())
        .collect()
}

#[test]
fn the_workspace_is_writable_and_its_neighbour_is_closed() {
    let machine = Machine::new();
    let neighbour = machine.dir("workshop");
    let grant = machine.grant(&["true"]).unwrap();
    assert!(grant.rules.can_write(&machine.path("work/new")));
    assert!(!grant.rules.can_read(&neighbour));
}

#[test]
fn home_is_granted_without_its_dotfiles() {
    let machine = Machine::new();
    let visible = machine.dir("home/src");
    let dotfile = machine.file("home/.bashrc", "");
    let grant = machine.grant(&["--cwd", "~", "true"]).unwrap();
    assert!(grant.rules.can_write(&visible));
    assert!(!grant.rules.can_read(&dotfile));
    assert!(!grant.rules.can_write(&machine.path("home/new")));
}

#[test]
fn a_policys_grant_is_carved_around_what_it_blocks() {
    let machine = Machine::new();
    let open = machine.file("data/a/open", "");
    let closed = machine.file("data/a/closed/key", "");
    machine.user_policy("files.read = ['{root}/data']\nfiles.block = ['{root}/data/a/closed']");
    let grant = machine.grant(&["true"]).unwrap();
    assert!(grant.rules.can_read(&open));
    assert!(!grant.rules.can_read(&closed));
}

#[test]
fn a_device_and_a_socket_are_granted_only_as_what_they_are() {
    let machine = Machine::new();
    machine.file("plain", "");
    let as_file = machine.grant(&["--write", "/dev/null", "true"]);
    assert!(matches!(reason(as_file), Reason::DeviceAsFile));
    let as_socket = machine.grant(&["--socket", "../plain", "true"]);
    assert!(matches!(reason(as_socket), Reason::NotASocket));
}

#[test]
fn a_link_in_the_workspace_is_followed_by_an_option_and_not_by_a_policy() {
    let machine = Machine::new();
    let outside = machine.dir("outside");
    machine.link("work/link", "outside");
    let typed = machine.grant(&["--read", "link", "true"]).unwrap();
    assert!(typed.rules.can_read(&outside));

    machine.user_policy("files.read = ['{root}/work/link']");
    let by_policy = machine.grant(&["true"]).unwrap();
    assert!(!by_policy.rules.can_read(&outside));
    assert!(by_policy.notices[0].contains("could have been planted"));
}

#[test]
fn a_new_link_is_not_followed_even_by_an_option_until_it_is_accepted() {
    let machine = Machine::new();
    machine.dir("outside");
    record_launch(&machine, &machine.grant(&["true"]).unwrap());
    machine.link("work/link", "outside");
    let words = ["--read", "link", "true"];
    assert!(matches!(
        reason(machine.grant(&words)),
        Reason::UnreviewedLink { .. }
    ));

    let_time_pass();
    machine.accept();
    assert!(machine.grant(&words).is_ok());
}

#[test]
fn a_git_pointer_grants_only_a_directory_that_points_back() {
    let machine = Machine::new();
    let repository = machine.dir("main/.git");
    machine.file("main/.git/HEAD", "");
    machine.dir("main/.git/objects");
    machine.file("main/.git/worktrees/w/commondir", "../..");
    machine.file("work/.git", "gitdir: ../main/.git/worktrees/w");
    assert!(
        !machine
            .grant(&["true"])
            .unwrap()
            .rules
            .can_read(&repository)
    );

    machine.file("main/.git/worktrees/w/gitdir", "../../../../work/.git");
    assert!(
        machine
            .grant(&["true"])
            .unwrap()
            .rules
            .can_write(&repository)
    );
}

#[test]
fn unprotect_lifts_a_default_but_not_what_the_user_protects_and_the_path_stays_watched() {
    let machine = Machine::new();
    let envrc = machine.file("work/.envrc", "");
    let by_default = machine.grant(&["true"]).unwrap();
    assert_eq!(protected_paths(&by_default), [&envrc]);

    let lifted = machine.grant(&["--unprotect", ".envrc", "true"]).unwrap();
    assert!(protected_paths(&lifted).is_empty());
    assert!(
        lifted
            .protection
            .watchlist
            .paths
            .contains(envrc.as_os_str())
    );

    let words = ["--unprotect", ".envrc", "--protect", ".envrc", "true"];
    assert_eq!(protected_paths(&machine.grant(&words).unwrap()), [&envrc]);
}

#[test]
fn a_planted_link_in_place_of_a_policys_socket_stops_no_launch() {
    let machine = Machine::new();
    machine.file("work/file", "");
    machine.link("work/socket", "work/file");
    machine.user_policy("files.sockets = ['{root}/work/socket']");
    let grant = machine.grant(&["true"]).unwrap();
    assert!(grant.notices[0].contains("could have been planted"));
}

/// A tree with credentials, a blocked directory, ordinary directories, and links among all of them.
struct RandomTree {
    machine: Machine,
    /// Every directory and link, as a path that a user could write.
    places: Vec<PathBuf>,
    /// Files that no option or policy in these tests may make writable.
    guarded: Vec<PathBuf>,
    blocked_by_policy: PathBuf,
}

impl RandomTree {
    fn grow(random: &mut Rng) -> Self {
        let machine = Machine::new();
        let blocked_by_policy = machine.file("a/blocked/key", "");
        let guarded = vec![
            machine.file("home/.ssh/key", ""),
            machine.file("home/.config/gh/hosts.yml", ""),
            machine.path("home/.config/inbounds/policy.toml"),
            machine.path("home/.local/state/inbounds/writable"),
            PathBuf::from("/etc/passwd"),
            PathBuf::from("/usr/bin/env"),
            blocked_by_policy.clone(),
        ];
        // Names that are prefixes of one another catch comparisons of text instead of components.
        let own = [
            "a",
            "ab",
            "a/b",
            "a/blocked",
            "a/blockedx",
            "work",
            "work/a",
            "home/src",
        ];
        let mut places = Vec::from(own.map(|name| machine.dir(name)));
        for name in ["", "home", "home/.ssh", "home/.config", "/", "/etc", "/usr"] {
            places.push(machine.path(name));
        }
        for number in 0..6 {
            let holder = machine.path(random.choice(own).unwrap());
            let target = random.choice(&places).unwrap().clone();
            places.push(machine.link(holder.join(format!("link{number}")), target));
        }
        Self {
            machine,
            places,
            guarded,
            blocked_by_policy,
        }
    }

    /// One of the places, sometimes spelt in a roundabout way.
    fn pick(&self, random: &mut Rng) -> String {
        let place = random.choice(&self.places).unwrap().display();
        let ending = random.choice(["", "", "", "/", "/.", "/.."]).unwrap();
        format!("{place}{ending}")
    }
}

#[test]
fn no_spelling_of_any_request_admits_a_blocked_path() {
    let mut admitted = 0;
    let mut refused = 0;
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let tree = RandomTree::grow(random);
        for _ in 0..10 {
            let key = random.choice(["read", "write"]).unwrap();
            let by_policy = if random.bool() {
                tree.pick(random)
            } else {
                "/usr/share".into()
            };
            let block = "files.block = ['{root}/a/blocked']";
            tree.machine
                .user_policy(&format!("{block}\nfiles.{key} = ['{by_policy}']"));
            let options = ["--cwd", "--add-dir", "--settings-dir", "--read", "--write"];
            let option = random.choice(options).unwrap();
            let typed = tree.pick(random);
            let case = format!("seed {seed}: {option} {typed}, {key} {by_policy}");

            let Ok(grant) = tree.machine.grant(&[option, &typed, "true"]) else {
                refused += 1;
                continue;
            };
            admitted += 1;
            for file in &tree.guarded {
                assert!(!grant.rules.can_write(file), "{case} writes {file:?}");
            }
            assert!(!grant.rules.can_read(&tree.blocked_by_policy), "{case}");
            // A grant of a directory above the root has a rule for each other test's directory.
            let stays = |rule: &&Rule| {
                rule.target().exists()
                    && (within(rule.path(), &tree.machine.root) || !rule.may_vanish())
            };
            for rule in grant.rules.iter().filter(stays) {
                assert_eq!(rule.path().canonicalize().unwrap(), rule.path(), "{case}");
            }
        }
    }
    assert!(
        admitted > 40 && refused > 40,
        "too one-sided: {admitted}, {refused}"
    );
}

#[test]
fn a_path_is_admitted_or_refused_as_its_target_would_be() {
    let mut admitted = 0;
    let mut refused = 0;
    for seed in 0..20 {
        let random = &mut Rng::with_seed(seed);
        let tree = RandomTree::grow(random);
        tree.machine
            .user_policy("files.block = ['{root}/a/blocked']");
        for _ in 0..5 {
            let option = random.choice(["--add-dir", "--read", "--write"]).unwrap();
            let typed = tree.pick(random);
            let target = Path::new(&typed).canonicalize().unwrap();
            let granted = |path: &str| {
                let grant = tree.machine.grant(&[option, path, "true"]).ok()?;
                let rules = grant.rules.iter();
                Some(Vec::from_iter(
                    rules.map(|rule| (rule.path().to_owned(), rule.access())),
                ))
            };
            let outcome = granted(&typed);
            assert_eq!(
                outcome,
                granted(target.to_str().unwrap()),
                "seed {seed}: {option} {typed}"
            );
            match outcome {
                Some(_) => admitted += 1,
                None => refused += 1,
            }
        }
    }
    assert!(
        admitted > 15 && refused > 15,
        "too one-sided: {admitted}, {refused}"
    );
}

#[test]
fn no_link_that_a_command_could_plant_widens_what_a_policy_grants() {
    let mut led_outside = 0;
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let tree = RandomTree::grow(random);
        let machine = &tree.machine;
        let key = random.choice(["read", "write"]).unwrap();
        machine.user_policy(&format!(
            "files.optional = true\nfiles.{key} = ['{{root}}/work/x/y']"
        ));
        let before = machine.grant(&["true"]).unwrap();

        let target = PathBuf::from(tree.pick(random));
        machine.link("work/x/y", &target);
        if !within(&target.canonicalize().unwrap(), &machine.path("work")) {
            led_outside += 1;
        }
        let after = machine.grant(&["true"]).unwrap();
        for rule in after.rules.iter() {
            let was_granted = before.rules.gives(rule.access(), rule.path());
            assert!(was_granted, "seed {seed}: {target:?} added {rule:?}");
        }
    }
    assert!(led_outside > 20, "too few links led outside: {led_outside}");
}
