subdir('unit')
subdir('guest')

executable('routes', 'routes.c', dependencies: daemon)
subdir('fuzz')
