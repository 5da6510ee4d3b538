use clap::Arg;
