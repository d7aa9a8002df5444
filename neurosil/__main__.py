from neurosil.cli import main

main()
