//! Declares the flags and help texts of the shared option groups.
//!
//! argh cannot flatten one struct into another, so [`command!`] inserts a group's fields into the command's struct, and
//! generates a method that copies them to the group's own struct, such as `tls_arguments() -> TlsArguments`.

/// `command! { [groups] #[attributes] struct Name { fields } }` defines the arguments of a subcommand.
macro_rules! command {
    ([] $(#[$($attribute:tt)*])* $visibility:vis struct $name:ident { $($fields:tt)* }) => {
        #[derive(argh::FromArgs, argh::ArgsInfo)]
        $(#[$($attribute)*])*
        #[argh(help_triggers("-h", "--help", "help"))]
        $visibility struct $name { $($fields)* }
    };
    ([$group:ident $($groups:ident)*] $(#[$($attribute:tt)*])* $visibility:vis struct $name:ident { $($fields:tt)* }) => {
        $crate::cli::options::add_group! { $group $name [$($groups)*] { $(#[$($attribute)*])* $visibility struct $name } { $($fields)* } }
    };
}

/// Appends one group's fields, defines `$method`, and invokes [`command!`] for the remaining `$groups`.
macro_rules! add_fields {
    ($method:ident $arguments:ident $name:ident $groups:tt { $($header:tt)* } { $($existing_fields:tt)* }
     $($(#[$($attribute:tt)*])* $field:ident: [$($type:tt)*],)*) => {
        impl $name {
            fn $method(&self) -> $crate::cli::options::$arguments {
                $crate::cli::options::$arguments { $($field: Clone::clone(&self.$field)),* }
            }
        }
        $crate::cli::options::command! { $groups $($header)* { $($existing_fields)* $($(#[$($attribute)*])* $field: $($type)*,)* } }
    };
}

/// Has one rule per group.
macro_rules! add_group {
    (content $($command:tt)*) => { $crate::cli::options::add_fields! { document_arguments DocumentArguments $($command)*
        /// the collection, such as cc-wet2024, cc-warc2025-33, cc-news2025-01 or CC-MAIN-2024-33, optionally with the
        /// suffix -shuffled [VESIRO_INDEXER_COLLECTION]
        #[argh(option, arg_name = "name")]
        collection: [Option<$crate::collection::CollectionName>],
        /// instead of --collection: a WARC, WET, WAT, ARC or WACZ file, a directory of such files, or a *.paths[.gz]
        /// listing; may be repeated. For export, - is stdin
        #[argh(option, arg_name = "path")]
        paths: [Vec<std::path::PathBuf>],
        /// raw, cc-wet, cc-warc, or cc-page for the main text of web pages (default: selected by the file type)
        /// [VESIRO_INDEXER_MAPPING]
        #[argh(option, arg_name = "name")]
        mapping: [Option<$crate::document::Mapping>],
        /// the seed of a -shuffled collection and of --sample (default: 0); with --paths, enables shuffling
        #[argh(option, arg_name = "n")]
        seed: [Option<u64>],
        /// include only records in any of these ISO 639-3 languages, such as deu,fra
        #[argh(option, arg_name = "codes")]
        language: [Vec<String>],
        /// include only records with at least this Content-Length; for cc-page, bytes of text
        #[argh(option, arg_name = "n")]
        min_length: [Option<$crate::cli::values::Count>],
        /// include only records with at most this Content-Length; for cc-page, bytes of text
        #[argh(option, arg_name = "n")]
        max_length: [Option<$crate::cli::values::Count>],
        /// include only records whose URL contains a match of this regular expression
        #[argh(option, arg_name = "regex")]
        url_match: [Option<String>],
        /// include only records of these WARC types, such as response,resource
        #[argh(option, arg_name = "types")]
        record_type: [Vec<String>],
        /// exclude records whose URL contains a match of this regular expression
        #[argh(option, arg_name = "regex")]
        url_exclude: [Option<String>],
        /// include only hosts in these domains, such as de,example.org; @FILE reads any list from a file
        #[argh(option, arg_name = "domains")]
        domain: [Vec<String>],
        /// exclude hosts in these domains
        #[argh(option, arg_name = "domains")]
        exclude_domain: [Vec<String>],
        /// include only responses with these HTTP statuses, such as 200,3xx (default for cc-page: 200)
        #[argh(option, arg_name = "codes")]
        status: [Vec<String>],
        /// include only bodies of these media types, such as text/html,image/*
        #[argh(option, arg_name = "types")]
        mime: [Vec<String>],
        /// include only records captured on or after this date, such as 2024-03-01
        #[argh(option, arg_name = "date")]
        date_from: [Option<$crate::document::TimePeriod>],
        /// include only records captured on or before this date
        #[argh(option, arg_name = "date")]
        date_to: [Option<$crate::document::TimePeriod>],
        /// include only this share of the records, such as 1% or 0.01, selected by their ids and --seed
        #[argh(option, arg_name = "rate")]
        sample: [Option<$crate::document::SampleRate>],
        /// url or content: include only the first document with each URL, or with each text
        #[argh(option, arg_name = "key")]
        dedupe: [Option<$crate::document::DedupeKey>],
    } };
    (limits $($command:tt)*) => { $crate::cli::options::add_fields! { limit_arguments LimitArguments $($command)*
        /// stop cleanly after this duration, such as 50m
        #[argh(option, arg_name = "duration")]
        time_limit: [Option<$crate::cli::values::DurationArg>],
        /// exit with code 4 and change nothing if the estimated duration exceeds this; 0 disables the check
        #[argh(option, arg_name = "n")]
        max_minutes: [Option<$crate::cli::values::Minutes>],
    } };
    (report $($command:tt)*) => { $crate::cli::options::add_fields! { report_arguments ReportArguments $($command)*
        /// write a report of the run to this .json, .md or .html file; may be repeated
        #[argh(option, long = "report", arg_name = "file")]
        report_paths: [Vec<$crate::report::ReportPath>],
    } };
    (layout $($command:tt)*) => { $crate::cli::options::add_fields! { layout_arguments LayoutArguments $($command)*
        /// default or best_compression; `index create` also takes any other codec of the node (default: default)
        /// [VESIRO_INDEXER_CODEC]
        #[argh(option, arg_name = "name")]
        codec: [Option<String>],
        /// the number of primary shards, which cannot be changed later (default: 1) [VESIRO_INDEXER_NUMBER_OF_SHARDS]
        #[argh(option, arg_name = "n")]
        number_of_shards: [Option<$crate::cli::values::BoundedNumber<1, 65_536>>],
        /// store _source, so that searches can return documents (default: only for cc-page)
        /// [VESIRO_INDEXER_ENABLE_SOURCE]
        #[argh(switch)]
        enable_source: [bool],
        /// a JSON file with `settings` and `mappings`, merged over the built-in ones
        #[argh(option, arg_name = "file")]
        index_body: [Option<std::path::PathBuf>],
        /// the number of partitions, each written by its own process or machine (default: 1)
        #[argh(option, long = "partitions", arg_name = "n")]
        partition_count: [Option<$crate::cli::values::BoundedNumber<1, 1024>>],
    } };
    (source $($command:tt)*) => { $crate::cli::options::add_fields! { source_arguments SourceArguments $($command)*
        /// s3 (the default; requires AWS credentials), https, server or local [VESIRO_INDEXER_OBJECT_SOURCE]
        #[argh(option, arg_name = "source")]
        object_source: [Option<$crate::cli::values::SourceKind>],
        /// the base URL for --object-source server: `mirror serve`, or any static HTTP server whose paths are the
        /// bucket's keys [VESIRO_INDEXER_SERVER_URL]
        #[argh(option, arg_name = "url")]
        server_url: [Option<String>],
        /// a directory whose relative paths are the bucket's keys: the input of --object-source local, and the download
        /// cache of the other sources [VESIRO_INDEXER_DATA_DIR]
        #[argh(option, arg_name = "dir")]
        data_dir: [Option<std::path::PathBuf>],
        /// stall timeout: fail if a node or source makes no progress for this duration (default: 600s)
        #[argh(option, long = "patience", arg_name = "duration")]
        stall_timeout: [Option<$crate::cli::values::DurationArg>],
    } };
    (spool $($command:tt)*) => { $crate::cli::options::add_fields! { spool_arguments SpoolArguments $($command)*
        /// the directory that buffers downloads (default: the system's temporary directory) [VESIRO_INDEXER_SPOOL_DIR]
        #[argh(option, arg_name = "dir")]
        spool_dir: [Option<std::path::PathBuf>],
        /// the maximum size of downloaded but unread data (default: 2GiB, or a quarter of the free space if that is
        /// less) [VESIRO_INDEXER_SPOOL_SIZE]
        #[argh(option, arg_name = "size")]
        spool_size: [Option<$crate::cli::values::SizeArg>],
    } };
    (connection $($command:tt)*) => { $crate::cli::options::add_fields! { connection_arguments ConnectionArguments $($command)*
        /// credentials for basic authentication, sent only to the node [VESIRO_INDEXER_USER]
        #[argh(option, arg_name = "name:password")]
        user: [Option<String>],
        /// an encoded API key, instead of --user [VESIRO_INDEXER_API_KEY]
        #[argh(option, arg_name = "key")]
        api_key: [Option<String>],
        /// sign requests for Amazon OpenSearch Service in this region, with the AWS credentials that the s3 source uses
        /// [VESIRO_INDEXER_AWS_SIGV4]
        #[argh(option, long = "aws-sigv4", arg_name = "region")]
        aws_region: [Option<$crate::cli::values::AwsRegion>],
        /// a client certificate for mutual TLS with the node [VESIRO_INDEXER_CLIENT_CERT]
        #[argh(option, arg_name = "pem")]
        client_cert: [Option<std::path::PathBuf>],
        /// the unencrypted private key of --client-cert (default: in the same file) [VESIRO_INDEXER_CLIENT_KEY]
        #[argh(option, arg_name = "pem")]
        client_key: [Option<std::path::PathBuf>],
        /// a secret header of the form 'NAME: VALUE', sent only to the node; repeatable [VESIRO_INDEXER_HEADER]
        #[argh(option, long = "header", arg_name = "header")]
        headers: [Vec<String>],
        /// gzip request bodies, for a slow link to the node [VESIRO_INDEXER_COMPRESS]
        #[argh(switch)]
        compress: [bool],
        /// send at most this many bytes or documents per second, such as 5MB/s or 2000/s [VESIRO_INDEXER_MAX_RATE]
        #[argh(option, arg_name = "rate")]
        max_rate: [Option<$crate::cli::values::RateArg>],
    } };
    (tls $($command:tt)*) => { $crate::cli::options::add_fields! { tls_arguments TlsArguments $($command)*
        /// a CA certificate to trust in addition to the system's [VESIRO_INDEXER_CA_CERT]
        #[argh(option, arg_name = "pem")]
        ca_cert: [Option<std::path::PathBuf>],
        /// do not verify the TLS certificate of the node or of --server-url
        #[argh(switch)]
        insecure: [bool],
    } };
    (progress $($command:tt)*) => { $crate::cli::options::add_fields! { progress_arguments ProgressArguments $($command)*
        /// auto (the default: a progress bar on a terminal, else plain), plain, json or none [VESIRO_INDEXER_PROGRESS]
        #[argh(option, arg_name = "mode")]
        progress: [Option<$crate::progress::ProgressMode>],
        /// the interval between progress reports (default: 5, or 1 on a terminal)
        #[argh(option, arg_name = "seconds")]
        progress_interval: [Option<$crate::cli::values::DurationArg>],
        /// print only errors
        #[argh(switch, short = 'q')]
        quiet: [bool],
        /// keep the run's state in this file, in the Prometheus text format
        #[argh(option, arg_name = "file")]
        metrics_file: [Option<std::path::PathBuf>],
    } };
}

pub(in crate::cli) use {add_fields, add_group, command};
