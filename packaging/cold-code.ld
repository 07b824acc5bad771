/* Puts the code that a launch does not run apart from the code that it does, so that a launch maps
   fewer pages. The names only affect speed: code that is on the wrong side still works. */
SECTIONS {
    .text.cold : {
        /* Errors and panics. */
        *(.text.unlikely.* .text.*fmt..Debug*)
        *(.text.*addr2line* .text.*backtrace* .text.*demangle* .text.*gimli* .text.*miniz*)
        /* Options, users' policy files and the log of steps, which many launches do without. */
        *(.text.*clap* .text.*toml* .text.*tracing_subscriber*)
        /* Agents' settings, and the daily sweep. */
        *(.text.*jsonc_parser* .text.*dotenvy* .text.*state*sweep*)
        /* Changes to git's settings and to watched files, which most launches find none of. */
        *(.text.*git*document* .text.*git*inert* .text.*git*surroundings* .text.*review*meaning*)
        *(.text.*inert_settings* .text.*agent_names* .text.*policy*saved*edit*)
        /* Mistakes, refusals, the audit log, and what only agents need. */
        *(.text.*policy*mistakes* .text.*launch*refusal* .text.*launch*audit* .text.*launch*saving*)
        *(.text.*agent_command*settings_dir* .text.*merged_settings* .text.*setup*copies*)
        *(.text.*key_paths* .text.*shell_words* .text.*base_urls* .text.*network*provider*)
        /* Orchestrators, and what a nested launch reads and reports. */
        *(.text.*orchestrator* .text.*policy*client* .text.*policy*delegate* .text.*state*servers*)
        *(.text.*helper*recorder* .text.*grant*inherited* .text.*serde_json*value*)
        /* Nearly all of this reads TOML and JSON that a plain launch has none of. */
        *(.text.*DeserializeSeed*deserialize* .text.*visit_i128* .text.*visit_u128*)
        /* What only the broker's own process runs. */
        *(.text.*broker*sockets* .text.*broker*files* .text.*broker*lookup* .text.*broker*system_v*)
        *(.text.*Broker*decide* .text.*broker*recent*)
        /* Credentials that are kept outside, with TLS and HTTP. */
        *(.text.*credentials* .text.*keeper* .text.*rustls* .text.*webpki* .text.*rcgen* .text.*yasna*)
        *(.text.*hyper* .text.*tokio* .text.*4http* .text.*3mio* .text.*4ring* .text.*5bytes*)
        *libring-*(.text .text.*)
        /* Checkpoints, and a launcher that stays as a parent. */
        *(.text.*checkpoint* .text.*walkdir* .text.*blake3* .text.*supervise* .text.*running*family*)
        *libblake3-*(.text .text.*)
        /* The subcommands and the proxy. */
        *(.text.*inbounds*cli* .text.*similar* .text.*proxy* .text.*httparse*)
        *(.text.*review*walk* .text.*review*findings* .text.*running*search*)
        *(.text.*review*accept* .text.*to_vec_pretty* .text.*journal*Reader*)
    }
} INSERT BEFORE .text;
