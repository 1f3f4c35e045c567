import absent_package

print(absent_package)
