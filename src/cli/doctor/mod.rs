//! `inbounds doctor`: what this host can enforce, and how to get the rest.

mod container;
mod guarantees;
mod limitations;
mod remedy;

use nix::sys::utsname::uname;

use super::arguments::DoctorArgs;
use super::output::Output;
use super::{Error, agents, shim};
use crate::base::text::show;
use crate::host::broker::{NoBroker, find_position};
use crate::host::kernel::{NetworkNamespace, landlock_abi};
use crate::host::{Caller, Kernel, KernelError};
use crate::model::{Options, Position};
use guarantees::Host;

/// Exits with 1 if nothing can be launched here.
pub fn run(args: &DoctorArgs) -> Result<Output, Error> {
    let caller = Caller::read()?;
    let kernel = check_kernel(args, &caller, NetworkNamespace::NotNeeded);

    let position = find_broker(args, &caller, kernel.as_ref().ok());

    let mut output = Output::default();
    add_versions(&mut output);
    match &kernel {
        Ok(kernel) => {
            add_features(&mut output, kernel)?;
            add_broker(&mut output, position);
        }
        Err(error) => {
            let value = format!("missing, so nothing can be launched: {error}");
            add_row(&mut output, "Landlock", &value);
        }
    }
    let container = container::detect(&caller.env);
    let container_name = container.as_deref().unwrap_or("none found");
    add_row(&mut output, "container", container_name);
    add_agents(&mut output, &caller);
    for line in shim::describe_all(&caller) {
        add_row(&mut output, "shim", &line);
    }
    let Ok(kernel) = kernel else {
        output.answer_no();
        return Ok(output);
    };

    let with_network = check_kernel(args, &caller, NetworkNamespace::Needed)?;
    let for_namespaces = remedy::for_namespaces(kernel.namespaces, container.as_deref());
    let host = Host {
        kernel: Kernel {
            has_network_namespace: with_network.has_network_namespace,
            ..kernel
        },
        position,
        outer: caller.outer.as_ref(),
        for_namespaces,
    };
    output.line("");
    host.add_guarantees(&mut output);
    output.line("");
    limitations::add(&mut output, &host.kernel, &caller);
    output.line("");
    output.line("`inbounds verify` tries each guarantee for real.");
    Ok(output)
}

fn check_kernel(
    args: &DoctorArgs,
    caller: &Caller,
    network: NetworkNamespace,
) -> Result<Kernel, KernelError> {
    let options = Options {
        max_abi: args.max_abi,
        no_namespaces: args.no_namespaces,
        ..Options::default()
    };
    Kernel::check(&options, caller, network)
}

fn find_broker(
    args: &DoctorArgs,
    caller: &Caller,
    kernel: Option<&Kernel>,
) -> Result<Position, NoBroker> {
    match &caller.outer {
        _ if args.no_broker => Err(NoBroker::SwitchedOff),
        Some(outer) if outer.host.broker.is_some() => Ok(Position::Outer),
        Some(_) => Err(NoBroker::Nested),
        None => find_position(kernel.ok_or(NoBroker::NotAsked)?.namespaces),
    }
}

fn add_broker(output: &mut Output, position: Result<Position, NoBroker>) {
    let value = match position {
        Ok(position) => format!("yes ({position})"),
        Err(obstacle) => format!("no ({obstacle})"),
    };
    add_row(output, "broker", &value);
}

fn add_versions(output: &mut Output) {
    add_row(output, "inbounds", env!("CARGO_PKG_VERSION"));
    let kernel = match uname() {
        Ok(name) => format!("Linux {} {}", show(name.release()), show(name.machine())),
        Err(_) => "unknown".to_owned(),
    };
    add_row(output, "kernel", &kernel);
}

fn add_features(output: &mut Output, kernel: &Kernel) -> Result<(), KernelError> {
    let own_abi = landlock_abi()?;
    let mut landlock = format!("ABI {own_abi}");
    if kernel.abi != own_abi {
        landlock += &format!(", used as {}", kernel.abi);
    }
    add_row(output, "Landlock", &landlock);

    let namespaces = kernel.namespaces;
    let usable = if namespaces.are_usable() { "yes" } else { "no" };
    add_row(output, "namespaces", &format!("{usable} ({namespaces})"));
    Ok(())
}

fn add_agents(output: &mut Output, caller: &Caller) {
    let names = match agents::names(caller) {
        Ok(names) => names,
        Err(error) => return add_row(output, "agent", &error.to_string()),
    };
    let mut found_any = false;
    for name in names {
        if let Some(program) = agents::program(&name, caller) {
            add_row(output, "agent", &format!("{name} ({})", show(program)));
            found_any = true;
        }
    }
    if !found_any {
        add_row(output, "agents", "none on PATH");
    }
}

fn add_row(output: &mut Output, name: &str, value: &str) {
    output.line(format!("{name:<11} {value}"));
}
