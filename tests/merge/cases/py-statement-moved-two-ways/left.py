def f():
    flush(queue, now)
    step0()
    step1()
    step2()
    step3()
    step4()
    step5()
