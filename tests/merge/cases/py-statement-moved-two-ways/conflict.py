def f():
<<<<<<< left
    flush(queue, now)
=======
>>>>>>> right
    step0()
    step1()
    step2()
    step3()
    step4()
    step5()
<<<<<<< left
=======
    flush(queue, now)
>>>>>>> right
