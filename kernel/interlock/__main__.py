from interlock.launch import cli

cli()
