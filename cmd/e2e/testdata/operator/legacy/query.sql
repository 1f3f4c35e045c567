select {{ ds_nodash }}
