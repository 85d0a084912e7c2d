from regfit.cli.main import run

run()
