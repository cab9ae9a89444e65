# As `windlass install --image`. Empty stands for localhost/windlass:<appVersion>.
image: ""
# As `windlass install --controllers`.
controllers: [component]
