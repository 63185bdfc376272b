from cubinet._program import main

main()
