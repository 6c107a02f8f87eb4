subdir('unit')
subdir('guest')

