from gramian.cli import main

main()
