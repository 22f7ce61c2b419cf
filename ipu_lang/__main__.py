from ipu_cli import main

main()
